/* Only what lies between its marks is measured, under the name that it gives. */
#include "hazard.h"

#include <whymiss.h>

enum { COUNT = 500 };

static volatile long outside[COUNT];

static NOINLINE void *fill(void *words) {
    for (int i = 0; i < COUNT; i++) ((volatile long *)words)[i] = i;
    return NULL;
}

int main(void) {
    long *early = malloc(COUNT * sizeof(long)), *other = malloc(COUNT * sizeof(long));
    fill((void *)outside);
    whymiss_name(other, COUNT * sizeof(long), "named");
    whymiss_start();
    fill(early);
    join(start(fill, other));
    whymiss_stop();
    fill((void *)outside);
    expect("early", 0, COUNT);
    expect("named", 0, COUNT);
    expect("outside", 0, 0);
}
