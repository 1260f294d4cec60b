/* system and popen reach the program again through a shell. */
#include "../hazard.h"

int main(int argc, char **argv) {
    work();
    if (argc > 1) return puts(argv[1]), 5;
    char line[16];
    setenv("SELF", argv[0], 1);
    CHECK(WEXITSTATUS(system("\"$SELF\" direct")) == 5);
    FILE *output = popen("\"$SELF\" piped", "r");
    CHECK(fgets(line, sizeof line, output) && strcmp(line, "piped\n") == 0);
    CHECK(WEXITSTATUS(pclose(output)) == 5);
    work();
}
