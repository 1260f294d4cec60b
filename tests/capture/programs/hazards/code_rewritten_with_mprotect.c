/* Generated code is made writable, replaced and made executable again. */
#include "../generated.h"

int main(void) {
    char *code = map(PAGE, PROT_NONE);
    for (int version = 0; version < 20; version++) {
        CHECK(mprotect(code, PAGE, PROT_READ | PROT_WRITE) == 0);
        generate(code, version);
        CHECK(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0);
        for (int i = 0; i < 3; i++) CHECK(call_generated(code) == version);
    }
}
