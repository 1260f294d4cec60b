/* gcc -O2 keeps main's sums in registers that it knows scale() and note() to leave alone. */
#include <math.h>
#include <stdio.h>

volatile long notes;
volatile double one = 1;

static __attribute__((noinline, noclone)) long scale(long a, long b, long c, long d, long e, long f,
                                                     long g, long h)
{
    return a + b + c + d + e + f + g * h;
}

static __attribute__((noinline, noclone)) void note(void) { notes++; }

static __attribute__((noinline, noclone)) long depth(long n)
{
    long below = n ? depth(n - 1) : 0;
    __asm__ volatile("" : "+r"(below));
    return below + 1;
}

static __attribute__((noinline, noclone)) double sums(long count)
{
    long whole = 0;
    double part = 0;
    for (long i = 0; i < count; i++) {
        whole += scale(i, 1, 2, 3, 4, 5, 6, i);
        note();
        part += 0.5;
    }
    return whole + part;
}

int main(void)
{
    double sum = sums(10 * one);
    printf("%g %ld %ld %g\n", sum, notes, depth(4 * one), cbrt(8 * one) + exp(one - 1));
}
