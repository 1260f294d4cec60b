/* Writes once to each page of a heap block, and of a global that lies at a low address. */
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { PAGE = 4096, PAGES = 144 * 16 };

_Alignas(PAGE) volatile char table[PAGES / 2 * PAGE];

int main(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    volatile char *grid = aligned_alloc(PAGE, PAGES * PAGE);
    for (long at = 0; at < PAGES * PAGE; at += PAGE)
        grid[at] = 1;
    for (long at = 0; at < PAGES / 2 * PAGE; at += PAGE)
        table[at] = 1;
    volatile char *top = sbrk(2 * PAGE); /* which no log sees */
    top[PAGE] = 1;
    return 0;
}
