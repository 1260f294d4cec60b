#include <immintrin.h>

int table[64], picked[8] __attribute__((aligned(32)));

int main(void)
{
    if (!__builtin_cpu_supports("avx2"))
        return 77;
    for (int i = 0; i < 64; i++)
        ((volatile int *)table)[i] = 100 + i;
    __m256i places = _mm256_setr_epi32(9, 8, 7, 6, 5, 4, 3, 2);
    __m256i mask = _mm256_setr_epi32(-1, 0, -1, 0, 0, 0, 0, -1);
    __m256i found = _mm256_mask_i32gather_epi32(places, table, places, mask, 4);
    _mm256_stream_si256((__m256i *)picked, found);
}
