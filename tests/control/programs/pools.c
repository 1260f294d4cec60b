#include <stdlib.h>

#include "whymiss.h"

#define KEPT __attribute__((noipa))
enum { N = 4096 };

struct pool {
    char *next;
};
long *small, *large, *again, *work, *later, arena[2 * N];

KEPT void *pool_take(struct pool *pool, size_t bytes) { return (pool->next += bytes) - bytes; }

KEPT void pool_release(struct pool *pool, void *block) { pool->next = block; }

static KEPT void fill(volatile long *array, long count)
{
    while (count--)
        array[count] = 1;
}

int main(void)
{
    char *chunk = malloc(3 * N * sizeof(long));
    struct pool pool = {chunk};
    small = pool_take(&pool, 16 * sizeof(long));
    large = pool_take(&pool, N * sizeof(long));
    fill(small, 16);
    fill(large, N);
    pool_release(&pool, large);
    fill(large, 5); /* it is nobody's now */
    large = NULL;
    again = pool_take(&pool, N * sizeof(long));
    fill(again, 300);
    free(chunk);
    small = again = NULL;

    work = malloc(3 * N * sizeof(long)); /* where the pool was */
    fill(work, 3 * N);
    whymiss_name(work + N, N * sizeof(long), "[b]pressure");
    fill(work, 3 * N);
    free(work);
    work = NULL;
    later = malloc(3 * N * sizeof(long));
    fill(later, 3 * N);

    whymiss_name(arena, N * sizeof(long), "first half");
    fill(arena, 2 * N);
    free(later);
}
