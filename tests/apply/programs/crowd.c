/* Fills as many MiB as its first argument says, lets as many threads as its second says allocate
 * at once, and fails if it ever held more MiB than its third. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *ballast, *blocks[64];

__attribute__((noinline)) static void allocate(int thread) { blocks[thread] = malloc(4 << 20); }

int main(int count, char **arguments)
{
    size_t size = atol(arguments[1]) << 20, peak = 0;
    int threads = atoi(arguments[2]);
    ballast = memset(malloc(size + 1), 1, size);
#pragma omp parallel for num_threads(threads)
    for (int thread = 0; thread < threads; thread++)
        allocate(thread);
    char line[256];
    for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
        sscanf(line, "VmHWM: %zu", &peak);
    return peak >> 10 > atol(arguments[3]);
}
