/* The profiler takes nothing from the program's heap, so blocks lie as they do without it. */
#include "../hazard.h"

int main(void) {
    char *first = malloc(1);
    SAY(1, "%lu\n", (uintptr_t)first % PAGE);
    for (int i = 1; i < 20; i++) {
        char *block = i % 2 ? malloc(24 * i) : calloc(i, 40);
        SAY(1, "%td\n", block - first);
        if (i % 3 == 0) free(realloc(block, 1000));
    }
    work();
}
