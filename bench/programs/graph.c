/* Breadth-first searches of a random graph of SIZE vertices. */
#include "bench.h"

enum { MAX_DEGREE = 16 };

NOINLINE static long search(long size, const int *starts, const int *edges, int *depth, int *queue,
                            int root) {
    long head = 0, tail = 0, sum = 0;
    for (long vertex = 0; vertex < size; vertex++) depth[vertex] = size;
    depth[queue[tail++] = root] = 0;
    while (head < tail) {
        int vertex = queue[head++];
        sum += depth[vertex];
        for (int i = starts[vertex]; i < starts[vertex + 1]; i++)
            if (depth[edges[i]] == size) depth[queue[tail++] = edges[i]] = depth[vertex] + 1;
    }
    return sum;
}

static void run(long size, long rounds) {
    int *starts = calloc(size + 1, sizeof *starts);
    for (long vertex = 0; vertex < size; vertex++)
        starts[vertex + 1] = starts[vertex] + 1 + random_below(MAX_DEGREE);
    int *edges = malloc(starts[size] * sizeof *edges);
    for (long i = 0; i < starts[size]; i++) edges[i] = random_below(size);
    int *depth = malloc(size * sizeof *depth);
    int *queue = malloc(size * sizeof *queue);
    long sum = 0;
    for (long round = 0; round < rounds; round++)
        sum += search(size, starts, edges, depth, queue, random_below(size));
    printf("%ld\n", sum);
}
