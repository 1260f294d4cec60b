/* Transforms SIZE complex numbers, a power of two, in place by radix 2. */
#include <complex.h>
#include <math.h>

#include "bench.h"

NOINLINE static void reverse_bits(double complex *signal, long size) {
    for (long i = 1, j = 0; i < size; i++) {
        long bit = size / 2;
        for (; j & bit; bit /= 2) j ^= bit;
        j |= bit;
        if (i < j) {
            double complex kept = signal[i];
            signal[i] = signal[j], signal[j] = kept;
        }
    }
}

NOINLINE static void combine(double complex *signal, const double complex *roots, long size) {
    for (long half = 1; half < size; half *= 2)
        for (long start = 0; start < size; start += 2 * half)
            for (long i = 0; i < half; i++) {
                double complex *even = &signal[start + i];
                double complex odd = even[half] * roots[i * (size / 2 / half)];
                even[half] = (*even - odd) * M_SQRT1_2;
                *even = (*even + odd) * M_SQRT1_2;
            }
}

static void run(long size, long rounds) {
    double complex *signal = malloc(size * sizeof *signal), *roots = malloc(size / 2 * sizeof *roots);
    for (long i = 0; i < size; i++) signal[i] = random_below(1000);
    for (long i = 0; i < size / 2; i++) roots[i] = cexp(-2 * M_PI * I * i / size);
    for (long round = 0; round < rounds; round++) {
        reverse_bits(signal, size);
        combine(signal, roots, size);
    }
    printf("%.3f\n", cabs(signal[1]));
}
