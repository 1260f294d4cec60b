/* Adds two arrays whose elements lie in the same banks, unless APART moves one of them. */
#include <stdio.h>

#ifndef APART
#define APART 0
#endif
#define COUNT (1 << 16)

_Alignas(1 << 17) long left[COUNT + 4096];
_Alignas(1 << 17) long right[COUNT + 4096];

int main(void)
{
    long sum = 0;
    for (int round = 0; round < 8; round++)
        for (long i = 0; i < COUNT; i++)
            sum += ((volatile long *)left)[i] + ((volatile long *)right)[i + APART / 8];
    printf("%ld\n", sum);
}
