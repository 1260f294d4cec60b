/* A library, built once for each NUMBER. All builds have the same layout and different code. */
#include "hazard.h"

#define NAMED(number) state_##number
#define QUOTED(number) "state_" #number
#define WITH(macro, number) macro(number)

static volatile long WITH(NAMED, NUMBER) = 1; /* not in .bss, which the loader writes */

int plugin(void) {
    for (long i = 0; i < NUMBER * STORES; i++) WITH(NAMED, NUMBER) = i;
    expect(WITH(QUOTED, NUMBER), 0, NUMBER * STORES);
    return NUMBER;
}
