/* Quicksorts SIZE random keys. */
#include "bench.h"

static void quicksort(long *low, long *high) {
    while (low < high) {
        long pivot = low[(high - low) / 2], *left = low, *right = high;
        while (left <= right) {
            while (*left < pivot) left++;
            while (*right > pivot) right--;
            if (left > right) break;
            long key = *left;
            *left++ = *right;
            *right-- = key;
        }
        quicksort(low, right);
        low = left;
    }
}

static void run(long size, long rounds) {
    long *keys = malloc(size * sizeof *keys), sum = 0;
    for (long round = 0; round < rounds; round++) {
        for (long i = 0; i < size; i++) keys[i] = random_below(1 << 30);
        quicksort(keys, keys + size - 1);
        sum += keys[size / 2];
    }
    printf("%ld\n", sum);
}
