/* Generated code is replaced in memory that stays writable, with no system call to tell of it. */
#include "../generated.h"

int main(void) {
    char *code = map(PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    memcpy(code + 64, "\xeb\xbe", 2); /* an unchanging jump to the code that changes */
    for (int version = 0; version < 20; version++) {
        generate(code, version);
        for (int i = 0; i < 4; i++) CHECK(call_generated(code + i % 2 * 64) == version);
    }
}
