/* New code is mapped where old code was, and the last of it ends with its mapping. */
#include "../generated.h"

int main(void) {
    char *page = map(2 * PAGE, PROT_NONE);
    for (int version = 0; version < 20; version++) {
        char code[13];
        int file = memfd_create("code", 0);
        generate(code, version);
        CHECK(pwrite(file, code, sizeof code, PAGE - sizeof code) == sizeof code);
        if (version % 2) CHECK(munmap(page, PAGE) == 0);
        CHECK(mmap(page, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, file, 0) == page);
        close(file);
        CHECK(call_generated(page + PAGE - sizeof code) == version);
    }
}
