/* Two libraries take turns at one address. Neither's code nor names may stand for the other's. */
#include "../hazard.h"

int main(int argc, char **argv) {
    void *previous = NULL;
    int reused = 0;
    for (int i = 0; i < 6; i++) {
        void *library = dlopen(argv[1 + i % 2], RTLD_NOW);
        CHECK(library);
        int (*plugin)(void) = dlsym(library, "plugin");
        CHECK(plugin() == 1 + i % 2);
        reused += plugin == previous;
        previous = plugin;
        CHECK(dlclose(library) == 0);
    }
    CHECK(reused);
}
