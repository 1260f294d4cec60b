/* Many calls that never return. */
#include "../hazard.h"

static jmp_buf top;

NOINLINE static void descend(int depth) {
    volatile int here = depth;
    if (here > 0) descend(depth - 1);
    if (here == 0) longjmp(top, 1);
    here = 0;
}

int main(void) {
    for (volatile int i = 0; i < 5000; i++)
        if (!setjmp(top)) descend(50);
    work();
}
