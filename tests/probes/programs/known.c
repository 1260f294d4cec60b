/* Every access to the variables here follows from the constants. */
#include <setjmp.h>
#include <stdlib.h>

#define KEEP __attribute__((noipa))

enum { CELLS = 100000, BODIES = 500, LOCALS = 40, PASSES = 3 };

struct body { double x, y; struct { int id, flags; } tag; } bodies[BODIES];
struct mesh { long count; volatile double *cells; } *mesh;
volatile long counter, rare;
char original[4096] __attribute__((aligned(64))), copy[4096] __attribute__((aligned(64)));
char *volatile cursor;
jmp_buf escape;

/* While these stores run, no pointer leads from `mesh` to the block. */
KEEP volatile double *make(void)
{
    volatile double *made = malloc(CELLS * sizeof(double)); /* allocation */
    for (long i = 0; i < CELLS; i++)
        made[i] = i * 0.5; /* first stores */
    return made;
}

KEEP void adopt(volatile double *made)
{
    mesh = malloc(sizeof *mesh);
    mesh->cells = made;
}

KEEP double relax(int pass, double weight)
{
    for (long i = 0; i < CELLS; i += 2)
        (void)mesh->cells[i];
    return pass * weight;
}

KEEP void move(volatile struct body *body)
{
    for (int i = 0; i < BODIES; i++) {
        body[i].x = i;
        body[i].tag.id = -i;
        __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED);
    }
}

KEEP int local(void)
{
    volatile int buffer[LOCALS];
    for (int i = 0; i < LOCALS; i++)
        buffer[i] = i;
    return buffer[7];
}

KEEP long descend(long depth)
{
    long below = depth ? descend(depth - 1) : 0;
    __asm__ volatile("" : "+r"(below));
    return below + depth;
}

KEEP void flee(void) { longjmp(escape, 1); }

KEEP void duplicate(void)
{
    char *to = copy, *from = original;
    long count = sizeof copy;
    __builtin_prefetch(from);
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
}

int main(void)
{
    adopt(make());
    for (int pass = 0; pass < PASSES; pass++)
        relax(pass, 1.5); /* call */
    move(bodies);
    rare = local();
    descend(4);
    if (!setjmp(escape))
        flee();
    cursor = original;
    duplicate();
    free((void *)mesh->cells); /* release */
    return 0;
}
