/* The program brings its own malloc, which the C library then uses too. */
#include "../hazard.h"

static ALIGNED(16) char pool[1 << 20];
static size_t used;

NOINLINE void *malloc(size_t size) {
    void *block = pool + used;
    used += (size + 15) & -16;
    return block;
}

NOINLINE void free(void *block) {}

NOINLINE void *calloc(size_t count, size_t size) { return malloc(count * size); }

NOINLINE void *realloc(void *old, size_t size) {
    return old ? memmove(malloc(size), old, size) : malloc(size);
}

int main(int argc, char **argv) {
    char *copy = realloc(strdup(argv[0]), 1000);
    printf("%s %zu\n", basename(copy), used);
    join(start(work_in_thread, NULL));
}
