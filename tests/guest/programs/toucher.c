/* Waits for a line of input, then touches each page of an array and spins for a second. */
#include <stdio.h>
#include <time.h>

enum { PAGES = 500, PAGE = 4096 };

static volatile _Alignas(PAGE) char pages[PAGES][PAGE];

int main(void) {
    getchar();
    for (int page = 0; page < PAGES; page++) pages[page][0] = 1;
    for (clock_t end = clock() + CLOCKS_PER_SEC; clock() < end;)
        for (volatile int turn = 0; turn < 100000; turn++) continue;
    return 0;
}
