/* Makes hot and cold blocks of one size in turn, and among them a few of a third site. */
#include <stdlib.h>
#include <time.h>

enum { NODES = 400000, FEW = 4000 };

struct node {
    struct node *next;
    long payload[2];
};
struct node *hot, *cold, *few;

#define CHASE(name) \
    static __attribute__((noipa)) int name(struct node *node, double seconds) \
    { \
        for (clock_t since = clock(); clock() - since < seconds * CLOCKS_PER_SEC;) \
            for (int step = 0; step < 20000; step++) \
                node = (struct node *)((long *)node)[node->payload[0]]; \
        return !node; \
    }
CHASE(chase_hot)
CHASE(chase_few)

#define PUSH(list) \
    do { \
        struct node *next = list; \
        list = malloc(sizeof *list); \
        *list = (struct node){next}; \
    } while (0)

static void close_ring(struct node *first)
{
    struct node *last = first;
    while (last->next)
        last = last->next;
    last->next = first;
}

int main(void)
{
    for (long made = 0; made < NODES; made++) {
        PUSH(hot);
        PUSH(cold);
        if (made % (NODES / FEW) == 0)
            PUSH(few);
    }
    close_ring(hot);
    close_ring(few);
    return chase_hot(hot, 0.4) || chase_few(few, 0.3);
}
