/* What Cython cannot say. SSE2 is part of x86-64, so it needs no dispatch. Other processors get
 * plain C, which -DWHYMISS_PORTABLE selects on x86-64 too. */
#pragma once
#if defined(__x86_64__) && !defined(WHYMISS_PORTABLE)
#define HAS_SSE2
#include <emmintrin.h>
#endif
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

#ifdef HAS_SSE2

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

#else

static inline uint64_t equal_lanes(const uint16_t *lanes, uint16_t value) {
    uint64_t matches = 0;
    for (int n = 0; n < 16; n++)
        matches |= (uint64_t)(lanes[n] == value) << n;
    return matches;
}

static CYTHON_INLINE uint64_t least_of(const uint64_t *stamps, uint64_t count) {
    uint64_t least = stamps[0];
    for (uint64_t at = 1; at < count; at++)
        least = (stamps[at] | at) < least ? stamps[at] | at : least;
    return least & 4095;
}

#endif

/* The compiler would turn a tree of minimums into a chain, if it saw through this. */
static CYTHON_INLINE uint64_t lesser(uint64_t one, uint64_t other) {
    uint64_t least = one < other ? one : other;
    __asm__("" : "+r"(least));
    return least;
}

/* Of four stamps, the least plus its index. */
static CYTHON_INLINE uint64_t least_of_four(const uint64_t *stamps, uint64_t at) {
    return lesser(lesser(stamps[at] + at, stamps[at + 1] + at + 1),
                  lesser(stamps[at + 2] + at + 2, stamps[at + 3] + at + 3));
}

/* The common widths are compiled to straight code without vectors. The next miss waits for the
 * answer, and a vector takes twice as long: more if one of its words has just been stored. */
static CYTHON_INLINE uint64_t least_stamp(const uint64_t *stamps, uint64_t count) {
    if (count != 4 && count != 8 && count != 12)
        return least_of(stamps, count);
    uint64_t least = least_of_four(stamps, 0);
    if (count > 4)
        least = lesser(least, least_of_four(stamps, 4));
    if (count > 8)
        least = lesser(least, least_of_four(stamps, 8));
    return least & 4095;
}

/* The index of the tag among a few, or -1. It is quickest when the tag is not there. */
static CYTHON_INLINE int64_t index_of(const uint64_t *tags, uint64_t count, uint64_t tag) {
#pragma GCC unroll 12
    for (uint64_t at = 0; at < count; at++)
        if (rarely(tags[at] == tag))
            return at;
    return -1;
}
