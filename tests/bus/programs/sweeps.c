/* sweeps KIB PASSES THREADS [huge]: each thread goes over the lines of an array of its own. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

static size_t bytes;
static int passes, is_huge;

static void *sweep(void *unused) {
    volatile char *lines = aligned_alloc(2 << 20, bytes);
    madvise((void *)lines, bytes, is_huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    for (int pass = 0; pass < passes; pass++)
        for (size_t at = 0; at < bytes; at += 64) lines[at]++;
    return unused;
}

int main(int argc, char **argv) {
    bytes = atol(argv[1]) << 10, passes = atoi(argv[2]), is_huge = argc > 4;
    pthread_t other;
    if (atoi(argv[3]) > 1) pthread_create(&other, NULL, sweep, NULL);
    sweep(NULL);
    if (atoi(argv[3]) > 1) pthread_join(other, NULL);
}
