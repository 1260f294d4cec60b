/* Random lookups in one of two tables that come from the same line. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { SLOTS = 1 << 20 };

#ifdef EDITED
uint64_t *extra;
#endif
uint64_t *idle, *table;

int main(int count, char **arguments)
{
#ifdef EDITED
    extra = calloc(SLOTS, 8);
#endif
    idle = calloc(SLOTS, 8), table = calloc(8 * SLOTS, 8);
    for (uint64_t slot = 0; slot < 8 * SLOTS; slot += 512)
        table[slot] = slot;
    uint64_t key = 1;
    for (long step = atol(arguments[1]); step; step--)
        key = table[(key >> 20) % (8 * SLOTS)] + step * 0xD1B54A32D192ED03u;
    printf("%lu\n", key);
}
