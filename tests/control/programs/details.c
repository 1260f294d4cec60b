#include <immintrin.h>
#include <stdio.h>

#define KEPT __attribute__((noipa))

unsigned char byte = 0xfe;
short half = -2;
int counter = 40;
long squares[100];
double wide[2] __attribute__((aligned(16))) = {1.5, -2.5};
int table[8] = {10, 11, 12, 13, 14, 15, 16, 17};

KEPT long touch(void)
{
    for (volatile long *at = squares; at < squares + 100; at++)
        *at = (at - squares) * (at - squares);
    __atomic_fetch_add(&counter, 2, __ATOMIC_RELAXED);
    _mm_store_pd(wide, _mm_add_pd(_mm_load_pd(wide), _mm_set1_pd(1)));
    return byte + half;
}

KEPT __attribute__((target("avx2"))) int gather(void)
{
    return _mm_extract_epi32(_mm_i32gather_epi32(table, _mm_setr_epi32(7, 0, 3, 5), 4), 0);
}

KEPT double inner(double x, long n) { return x * n; }

KEPT double outer(long a, double x, long b, long c, double y) { return inner(x + y, a + b + c); }

KEPT long depth(long n) { return n ? depth(n - 1) ^ n * 3 : 7; }

int main(void)
{
    printf("%ld %g %ld\n", touch(), outer(1, 0.5, 2, 3, 1.25), depth(40));
    if (__builtin_cpu_supports("avx2"))
        printf("%d\n", gather());
}
