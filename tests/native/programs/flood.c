/* Chases through two rings of small blocks, and through one block that was made amid them. */
#include <stdlib.h>
#include <time.h>

#define CALLED __attribute__((noipa))
enum { NODES = 400000, SLOTS = 64 };

struct node {
    struct node *next;
    long payload[2];
};
struct node *older, *newer;
long *rare;

static int goes_on(clock_t since, double seconds) { return clock() - since < seconds * CLOCKS_PER_SEC; }

static CALLED struct node *chase(struct node *first, double seconds)
{
    struct node *last = first;
    while (last->next)
        last = last->next;
    last->next = first;
    for (clock_t since = clock(); goes_on(since, seconds);)
        for (int step = 0; step < 20000; step++)
            last = (struct node *)((long *)last)[last->payload[0]];
    return last;
}

static CALLED long chase_slots(long *slots, double seconds)
{
    long at = 0;
    for (long slot = 0; slot < SLOTS; slot++)
        slots[slot] = (slot * 5 + 1) % SLOTS;
    for (clock_t since = clock(); goes_on(since, seconds);)
        for (int step = 0; step < 20000; step++)
            at = slots[at];
    return at;
}

int main(void)
{
    for (long made = 0; made < NODES; made++) {
        struct node *next = older;
        older = malloc(sizeof *older);
        *older = (struct node){next};
    }
    for (long made = 0; made < NODES; made++) {
        struct node *next = newer;
        newer = malloc(sizeof *newer);
        *newer = (struct node){next};
        if (made == NODES / 2)
            rare = malloc(SLOTS * sizeof *rare);
    }
    return chase(older, 0.3) == chase(newer, 0.2) || chase_slots(rare, 0.1) < 0;
}
