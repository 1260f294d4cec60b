/* Gathers, scatters, masks, broadcasts and compression, which must leave other registers alone. */
#include "../hazard.h"

#include <immintrin.h>

ALIGNED(64) int table[256], scattered[256], masked[64], packed[16];

__attribute__((target("avx512f"))) static void show(__m512i values) {
    for (int i = 0; i < 16; i++) SAY(1, "%d\n", ((__v16si)values)[i]);
}

__attribute__((target("avx512f"))) static void run(void) {
    for (int i = 0; i < 256; i++) ((volatile int *)table)[i] = i;
    expect("table", 0, 256);

    enum { WILD = 1 << 28, ACTIVE = 0x7ff5, COUNT = 13 };
    __m512i index = _mm512_setr_epi32(-9, WILD, 2, -WILD, 4, 5, 6, 7, 8, 90, 10, 11, 12, 13, 14, WILD);
    __m512i values = _mm512_set1_epi32(-1), reloaded;
    int left;
    __asm__ volatile("vmovdqa32 %[index], %%zmm30\n"
                     "kmovw %[active], %%k1\n"
                     "kmovw %%k1, %%k2\n"
                     "kmovw %%k1, %%k3\n"
                     "vpgatherdd (%[table],%%zmm30,4), %[values]%{%%k1%}\n"
                     "vpscatterdd %[values], (%[scattered],%%zmm30,4)%{%%k2%}\n"
                     "vpaddd (%[table])%{1to16%}, %[values], %[values]\n"
                     "vmovdqu32 %[values], 64(%[masked])%{%%k3%}\n"
                     "vmovdqu32 64(%[masked]), %[reloaded]%{%%k3%}%{z%}\n"
                     "vpcompressd %[reloaded], (%[packed])%{%%k3%}\n"
                     "vpexpandd (%[packed]), %[values]%{%%k3%}\n"
                     "korw %%k1, %%k2, %%k1\n"
                     "vmovdqu32 16, %%zmm30%{%%k1%}\n"
                     "kmovw %%k1, %[left]"
                     : [values] "+&v"(values), [reloaded] "=&v"(reloaded), [left] "=r"(left)
                     : [index] "v"(index), [active] "r"(ACTIVE), [table] "r"(table + 100),
                       [scattered] "r"(scattered + 100), [masked] "r"(masked), [packed] "r"(packed)
                     : "xmm30", "k1", "k2", "k3", "memory");
    CHECK(left == 0);
    show(values);
    show(reloaded);
    CHECK(((volatile int *)scattered)[190] == 190);
    expect("table", COUNT + 1, 0);
    expect("scattered", 1, COUNT);
    expect("masked", 1, 1);
    expect("packed", 1, 1);
}

int main(void) {
    NEED_CPU("avx512f");
    run();
}
