/* Says that it has run, and given an argument goes on long enough to be sampled. */
#include <time.h>

#include "../capture/programs/hazard.h"

int main(int count, char **arguments) {
    puts("ran");
    store_to_witness();
    /* An atomic is slow, so nearly every interrupt finds the program at it. */
    while (count > 1 && clock() < CLOCKS_PER_SEC / 20)
        for (int i = 0; i < 10000; i++) __atomic_fetch_add(&witness, 1, __ATOMIC_RELAXED);
}
