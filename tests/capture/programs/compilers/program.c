/* Calls, a jump table, the heap, floating point and the C library; then a million stores. */
#include <stdio.h>
#include <stdlib.h>

volatile long witness;

static int compare(const void *left, const void *right) {
    return *(const int *)left - *(const int *)right;
}

static unsigned step(unsigned value, int operation) {
    switch (operation % 6) {
    case 0: return value * 3;
    case 1: return value ^ 0x55;
    case 2: return value / 7 + 1;
    case 3: return value << 2;
    case 4: return value + operation;
    default: return ~value;
    }
}

int main(int argc, char **argv) {
    int count = 1000 * argc, *values = malloc(count * sizeof *values);
    unsigned state = 1;
    double sum = 0;
    for (int i = 0; i < count; i++) values[i] = (state = step(state, i)) % 1000;
    qsort(values, count, sizeof *values, compare);
    for (int i = 0; i < count; i++) sum += values[i] / (i + 1.0);
    printf("%d %.6f\n", values[count / 2], sum);
    free(values);
    for (long i = 0; i < 1000000; i++) witness = i;
}
