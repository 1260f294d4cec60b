/* Computes the SIZEth Fibonacci number by recursion, ROUNDS times: little but calls and returns. */
#include "bench.h"

static NOINLINE long fibonacci(long n) {
    long sum = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    __asm__ volatile("" : "+r"(sum)); /* or one of the calls becomes a loop */
    return sum;
}

static void run(long size, long rounds) {
    long sum = 0;
    for (long round = 0; round < rounds; round++) sum += fibonacci(size);
    printf("%ld\n", sum);
}
