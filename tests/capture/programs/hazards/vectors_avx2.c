/* A gather is one access per active lane, and a masked move one. Inactive lanes never fault. */
#include "../hazard.h"

#include <immintrin.h>

ALIGNED(64) int table[256], masked[8];

__attribute__((target("avx2"))) static void run(void) {
    for (int i = 0; i < 256; i++) ((volatile int *)table)[i] = i;
    expect("table", 0, 256);

    __m256i index = _mm256_setr_epi32(-100, 1 << 28, 3, 50, -(1 << 28), 7, 1 << 29, 100);
    __m256i lanes = _mm256_setr_epi32(-1, 0, -1, -1, 0, -1, 0, -1), active = lanes;
    __m256i values = _mm256_set1_epi32(-1);
    __asm__ volatile("vpgatherdd %1, (%3,%2,4), %0"
                     : "+&x"(values), "+&x"(lanes) : "x"(index), "r"(table + 100) : "memory");
    expect("table", 5, 0);
    CHECK(_mm256_testz_si256(lanes, lanes));
    for (int i = 0; i < 8; i++) SAY(1, "%d\n", ((__v8si)values)[i]);

    __m256i wide = _mm256_setr_epi64x(9, 200, 31, 0);
    __m128i narrow = _mm_setzero_si128(), all = _mm_set1_epi32(-1);
    __asm__ volatile("vpgatherqd %1, 4(%3,%2,4), %0"
                     : "+&x"(narrow), "+&x"(all) : "x"(wide), "r"(table) : "memory");
    expect("table", 4, 0);
    for (int i = 0; i < 4; i++) SAY(1, "%d\n", ((__v4si)narrow)[i]);

    __asm__ volatile("vpmaskmovd %0, %1, (%2)\n"
                     "vpmaskmovd (%2), %1, %0" : "+&x"(values) : "x"(active), "r"(masked) : "memory");
    expect("masked", 1, 1);
    __asm__ volatile("vpmaskmovd (%2), %1, %0" : "=x"(index) : "x"(lanes), "r"(16l));
    for (int i = 0; i < 8; i++) SAY(1, "%d\n", ((__v8si)values)[i]);
}

int main(void) {
    NEED_CPU("avx2");
    run();
}
