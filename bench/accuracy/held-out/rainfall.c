/* Sums each station's readings along the rows of a table of 48 MB, not down its columns.
 *
 * kind: stride
 * object: readings
 * what-if: transpose readings in=add_up
 */
#include <stdio.h>

enum { DAYS = 4001, STATIONS = 3001, ROUNDS = 4 };

static int readings[DAYS][STATIONS];
static long totals[STATIONS];

__attribute__((noinline)) static void add_up(void) {
#ifdef FIXED
    for (int day = 0; day < DAYS; day++)
        for (int station = 0; station < STATIONS; station++)
#else
    for (int station = 0; station < STATIONS; station++)
        for (int day = 0; day < DAYS; day++)
#endif
            totals[station] += readings[day][station];
}

int main(void) {
    for (int day = 0; day < DAYS; day++)
        for (int station = 0; station < STATIONS; station++) readings[day][station] = day ^ station;
    for (int round = 0; round < ROUNDS; round++) add_up();
    printf("%ld\n", totals[STATIONS / 2]);
}
