/* What Cython cannot say. SSE2 is part of x86-64, so none of it needs dispatch. */
#include <emmintrin.h>
#include <stdint.h>

/* The kernels' inline methods are too long for the compiler to inline of its own accord. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))

#define lowest_bit(x) ((uint64_t)__builtin_ctzll(x))
#define highest_bit(x) (63 - __builtin_clzll(x))
#define count_bits(x) __builtin_popcountll(x)
#define prefetch(x) __builtin_prefetch(x)
#define rarely(x) __builtin_expect(!!(x), 0)

/* Makes the compiler forget what it knows of a pointer. */
static inline void *opaque(void *pointer) {
    __asm__("" : "+r"(pointer));
    return pointer;
}

/* Bit n is set if lanes[n] == value, for 16 lanes. */
static inline uint64_t equal_lanes(const uint16_t *lanes, uint16_t value) {
    __m128i wanted = _mm_set1_epi16(value);
    __m128i low = _mm_cmpeq_epi16(_mm_loadu_si128((const __m128i *)lanes), wanted);
    __m128i high = _mm_cmpeq_epi16(_mm_loadu_si128((const __m128i *)lanes + 1), wanted);
    return (unsigned)_mm_movemask_epi8(_mm_packs_epi16(low, high));
}

/* The index of the first least of 2 to 4096 stamps, which are multiples of 4096 below 2^61.
 * SSE2 has no 64-bit integer minimum, but normal doubles are ordered as their bits are. */
static CYTHON_INLINE uint64_t least_of(const uint64_t *stamps, uint64_t count) {
    const __m128i first = _mm_set_epi64x((1ull << 62) + 1, 1ull << 62);
#define NUMBERED(at, numbers) \
    _mm_castsi128_pd(_mm_or_si128(_mm_loadu_si128((const __m128i *)(stamps + (at))), numbers))
    __m128d least = NUMBERED(count - 2, _mm_add_epi64(first, _mm_set1_epi64x(count - 2)));
    __m128i numbers = first;
#pragma GCC unroll 8
    for (uint64_t at = 0; at + 2 < count; at += 2) {
        least = _mm_min_pd(least, NUMBERED(at, numbers));
        numbers = _mm_add_epi64(numbers, _mm_set1_epi64x(2));
    }
#undef NUMBERED
    least = _mm_min_sd(least, _mm_unpackhi_pd(least, least));
    return _mm_cvtsi128_si64(_mm_castpd_si128(least)) & 4095;
}

/* The common widths are compiled to straight code. */
static CYTHON_INLINE uint64_t least_stamp(const uint64_t *stamps, uint64_t count) {
    return count == 8    ? least_of(stamps, 8)
           : count == 16 ? least_of(stamps, 16)
           : count == 12 ? least_of(stamps, 12)
           : count == 4  ? least_of(stamps, 4)
                         : least_of(stamps, count);
}

/* The rest works on aligned lanes of 32 bits, in one or two blocks of 16. */

static CYTHON_INLINE uint64_t matching_in_block(const uint32_t *lanes, uint32_t value) {
    const __m128i *vectors = (const __m128i *)lanes;
    __m128i one = _mm_set1_epi32(1), wanted = _mm_set1_epi32(value | 1), equal[4];
#pragma GCC unroll 4
    for (int n = 0; n < 4; n++)
        equal[n] = _mm_cmpeq_epi32(_mm_or_si128(vectors[n], one), wanted);
    return (unsigned)_mm_movemask_epi8(
        _mm_packs_epi16(_mm_packs_epi32(equal[0], equal[1]), _mm_packs_epi32(equal[2], equal[3])));
}

/* Of the lanes in `mask`, those that equal the value but for their lowest bit. */
static CYTHON_INLINE uint64_t matching_lanes(const uint32_t *lanes, uint32_t value, uint64_t mask) {
    uint64_t matches = matching_in_block(lanes, value);
    return (mask >> 16 && !matches ? matching_in_block(lanes + 16, value) << 16 : matches) & mask;
}

static CYTHON_INLINE void shift_block(uint32_t *lanes, uint32_t value, int until) {
    __m128i *vectors = (__m128i *)lanes, last = _mm_set1_epi32(until);
#pragma GCC unroll 4
    for (int n = 3; n >= 0; n--) {
        __m128i moved = n ? _mm_loadu_si128((const __m128i *)(lanes + 4 * n - 1))
                          : _mm_or_si128(_mm_slli_si128(vectors[0], 4), _mm_cvtsi32_si128(value));
        if (__builtin_constant_p(until) && until == 15) {
            vectors[n] = moved;
            continue;
        }
        __m128i stays = _mm_cmpgt_epi32(_mm_set_epi32(4 * n + 3, 4 * n + 2, 4 * n + 1, 4 * n), last);
        vectors[n] = moved ^ ((moved ^ vectors[n]) & stays);
    }
}

/* Puts the value first, and moves the lanes before `until` up by one. */
static CYTHON_INLINE void shift_in(uint32_t *lanes, uint32_t value, uint64_t until) {
    if (until > 15)
        shift_block(lanes + 16, lanes[15], until - 16);
    shift_block(lanes, value, until);
}

/* The same, but free to move the lanes beyond. */
static CYTHON_INLINE void push_front(uint32_t *lanes, uint32_t value, uint64_t until) {
    if (until > 15)
        shift_block(lanes + 16, lanes[15], 15);
    shift_block(lanes, value, 15);
}
