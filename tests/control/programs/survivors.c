/* Unmeasured code allocates through one wrapper from several callers, at the same depth of stack.
 * Many blocks come and go, and more live on than one backlog holds. */
#include <malloc.h>
#include <stdlib.h>

#define KEPT __attribute__((noipa))
enum { N = 80000, BRIEF = 7 };

volatile long *left[N], *right[N], *brief[BRIEF];

static KEPT long *take(void)
{
    long *block = malloc(sizeof *block);
    if (!block)
        abort();
    return block;
}

static KEPT void touch(void)
{
    for (int i = 0; i < N; i++)
        *left[i] = *right[i] + *right[i];
    for (int i = 0; i < BRIEF; i++)
        *brief[i] = i;
}

int main(void)
{
    mallopt(M_TOP_PAD, 16 << 20); /* the backlog is handed over whenever the heap grows */
    for (int i = 0; i < N; i++) {
        free((void *)brief[i % BRIEF]);
        left[i] = take();
        brief[i % BRIEF] = take();
        right[i] = take();
    }
    touch();
}
