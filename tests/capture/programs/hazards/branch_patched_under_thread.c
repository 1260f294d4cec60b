/* The program itself patches a branch on which another thread spins. */
#include "../generated.h"

static void *spin(void *code) { return (void *)(long)call_generated(code); }

int main(void) {
    char *code = map(PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    memcpy(code, "\xeb\xfe", 2); /* a jump to itself */
    generate(code + 2, 7);
    pthread_t thread = start(spin, code);
    usleep(100000);
    *(volatile char *)(code + 1) = 0; /* now to the next instruction */
    CHECK(join(thread) == (void *)7);
}
