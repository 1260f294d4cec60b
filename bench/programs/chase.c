/* Follows a linked list of SIZE separately allocated nodes, in shuffled order. */
#include "bench.h"

struct node {
    struct node *next;
    long weight, unused[3];
};

NOINLINE static long weigh(const struct node *node) {
    long sum = 0;
    for (; node; node = node->next) sum += node->weight;
    return sum;
}

static void run(long size, long rounds) {
    struct node **nodes = malloc(size * sizeof *nodes), *list = NULL;
    for (long i = 0; i < size; i++) {
        long other = random_below(i + 1);
        if (other < i) nodes[i] = nodes[other];
        nodes[other] = malloc(sizeof *list);
    }
    for (long i = 0; i < size; i++) {
        nodes[i]->next = list;
        nodes[i]->weight = i % 9;
        list = nodes[i];
    }
    long sum = 0;
    for (long round = 0; round < rounds; round++) {
        list->weight = round;
        sum += weigh(list);
    }
    printf("%ld\n", sum);
}
