/* Sets of aligned 32-bit lanes, in one or two blocks of 16.
 *
 * Each operation on a block is written in plain C, in SSE2 and in AVX-512, which is chosen at run
 * time. That one is assembly, so that it can be inlined into code that is built for any x86-64. It
 * keeps to registers that such code lacks, and so has none to save and no upper halves to clear. */
#pragma once
#include "intrinsics.h"

#ifdef HAS_SSE2

static int has_avx512;

__attribute__((constructor)) static void look_for_avx512(void) {
    __builtin_cpu_init();
    has_avx512 = __builtin_cpu_supports("avx512f");
}

#ifdef __AVX512F__
#define WIDE_REGISTERS "xmm16", "xmm17", "k1"
#else
#define WIDE_REGISTERS "cc"
#endif

typedef struct {
    uint32_t lanes[16];
} __attribute__((may_alias)) LaneBlock;

static CYTHON_INLINE uint64_t matching_in_block(const uint32_t *lanes, uint32_t value) {
    static const uint32_t all_but_lowest = ~1u;
    if (__builtin_expect(has_avx512, 1)) {
        uint64_t matches;
        __asm__("vpbroadcastd %2, %%zmm16\n"
                "vpxord %1, %%zmm16, %%zmm16\n"
                "vptestnmd %3%{1to16%}, %%zmm16, %%k1\n"
                "kmovw %%k1, %k0"
                : "=r"(matches)
                : "m"(*(const LaneBlock *)lanes), "r"(value), "m"(all_but_lowest)
                : WIDE_REGISTERS);
        return matches;
    }
    const __m128i *vectors = (const __m128i *)lanes;
    __m128i one = _mm_set1_epi32(1), wanted = _mm_set1_epi32(value | 1), equal[4];
#pragma GCC unroll 4
    for (int n = 0; n < 4; n++)
        equal[n] = _mm_cmpeq_epi32(_mm_or_si128(vectors[n], one), wanted);
    return (unsigned)_mm_movemask_epi8(
        _mm_packs_epi16(_mm_packs_epi32(equal[0], equal[1]), _mm_packs_epi32(equal[2], equal[3])));
}

static CYTHON_INLINE void shift_block(uint32_t *lanes, uint32_t value, int until) {
    int moves_all = __builtin_constant_p(until) && until == 15;
    if (__builtin_expect(has_avx512, 1)) {
        /* The whole block is stored, since a later load would have to wait for a masked store. */
        if (moves_all)
            __asm__("vpbroadcastd %1, %%zmm16\n"
                    "vmovdqa32 %0, %%zmm17\n"
                    "valignd $15, %%zmm16, %%zmm17, %%zmm17\n"
                    "vmovdqa32 %%zmm17, %0"
                    : "+m"(*(LaneBlock *)lanes)
                    : "r"(value)
                    : WIDE_REGISTERS);
        else
            __asm__("vpbroadcastd %1, %%zmm16\n"
                    "kmovw %2, %%k1\n"
                    "vmovdqa32 %0, %%zmm17\n"
                    "valignd $15, %%zmm16, %%zmm17, %%zmm17%{%%k1%}\n"
                    "vmovdqa32 %%zmm17, %0"
                    : "+m"(*(LaneBlock *)lanes)
                    : "r"(value), "r"((2u << until) - 1)
                    : WIDE_REGISTERS);
        return;
    }
    __m128i *vectors = (__m128i *)lanes, last = _mm_set1_epi32(until);
#pragma GCC unroll 4
    for (int n = 3; n >= 0; n--) {
        __m128i moved = n ? _mm_loadu_si128((const __m128i *)(lanes + 4 * n - 1))
                          : _mm_or_si128(_mm_slli_si128(vectors[0], 4), _mm_cvtsi32_si128(value));
        __m128i stays = _mm_cmpgt_epi32(_mm_set_epi32(4 * n + 3, 4 * n + 2, 4 * n + 1, 4 * n), last);
        if (!moves_all)
            moved ^= (moved ^ vectors[n]) & stays;
        vectors[n] = moved;
    }
}

#else

static inline uint64_t matching_in_block(const uint32_t *lanes, uint32_t value) {
    uint64_t matches = 0;
    for (int n = 0; n < 16; n++)
        matches |= (uint64_t)((lanes[n] ^ value) <= 1) << n;
    return matches;
}

static inline void shift_block(uint32_t *lanes, uint32_t value, int until) {
    __builtin_memmove(lanes + 1, lanes, (until < 15 ? until : 15) * sizeof *lanes);
    lanes[0] = value;
}

#endif

/* Of the lanes in `mask`, those that equal the value but for their lowest bit. */
static CYTHON_INLINE uint64_t matching_lanes(const uint32_t *lanes, uint32_t value, uint64_t mask) {
    uint64_t matches = matching_in_block(lanes, value);
    if (rarely(mask >> 16) && !matches)
        matches = matching_in_block(lanes + 16, value) << 16;
    return matches & mask;
}

/* Puts the value first, and moves the lanes before `until` up by one. */
static CYTHON_INLINE void shift_in(uint32_t *lanes, uint32_t value, uint64_t until) {
    if (rarely(until > 15))
        shift_block(lanes + 16, lanes[15], until - 16);
    shift_block(lanes, value, until);
}

/* The same, but free to move the lanes beyond. */
static CYTHON_INLINE void push_front(uint32_t *lanes, uint32_t value, uint64_t until) {
    if (rarely(until > 15))
        shift_block(lanes + 16, lanes[15], 15);
    shift_block(lanes, value, 15);
}
