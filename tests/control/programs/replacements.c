#include <stdio.h>

long (*original_scale)(long, long, long, long, long, long, long, long);
void (*original_twice)(void);
long (*original_depth)(long);
double (*original_cbrt)(double), (*original_my_exp)(double);

/* It changes many registers, and needs an aligned stack. */
static void disturb(void)
{
    char text[64];
    snprintf(text, sizeof text, "%f %f", 1.5, 2.5);
    __asm__ volatile("" : : "r"(text) : "memory");
}

long scale(long a, long b, long c, long d, long e, long f, long g, long h)
{
    disturb();
    return 2 * original_scale(a, b, c, d, e, f, g, h);
}

void twice(void)
{
    original_twice();
    disturb();
    original_twice();
}

long depth(long n) { return original_depth(n) + 100; }

double cbrt(double x) { return -original_cbrt(x); }

double my_exp(double x) { return 10 * original_my_exp(x); }
