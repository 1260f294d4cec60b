/* One global that two functions allocate, and three locals that only share a name. */
#include <stdio.h>
#include <stdlib.h>

long *grid;

__attribute__((noipa)) void touch(volatile long *data)
{
    for (int i = 0; i < 4096; i++)
        data[i] = i;
}

__attribute__((noipa)) void create(void) { grid = malloc(1 << 15); }
__attribute__((noipa)) void replace(void) { grid = calloc(1, 1 << 16); }

__attribute__((noipa)) void load(void)
{
    long *buffer = malloc(1 << 17);
    touch(buffer);
    free(buffer);
}

__attribute__((noipa)) void store(void)
{
    {
        long *buffer = malloc(1 << 18); /* first */
        touch(buffer);
        free(buffer);
    }
    {
        long *buffer = malloc(1 << 19); /* second */
        touch(buffer);
        free(buffer);
    }
}

int main(void)
{
    create();
    touch(grid);
    replace();
    touch(grid);
    load();
    load();
    store();
    return puts("done") < 0;
}
