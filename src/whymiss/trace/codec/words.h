/* What Cython cannot say. */
#include <stdint.h>
#include <string.h>

static inline uint64_t load_word(const uint8_t *unaligned) {
    uint64_t word;
    memcpy(&word, unaligned, sizeof word);
    return word;
}

static inline void store_word(uint8_t *unaligned, uint64_t word) {
    memcpy(unaligned, &word, sizeof word);
}

#if defined(__x86_64__) && !defined(WHYMISS_PORTABLE)
#include <emmintrin.h>

/* How many bytes it takes, from 1 to 8. In place, since BSR waits for its target's old value. */
static inline uint64_t size_in_bytes(uint64_t word) {
    word |= 1;
    __asm__("bsr %0, %0" : "+r"(word) : : "cc");
    return word / 8 + 1;
}

/* Bit n is set if the nth of four aligned lanes holds the value. */
static inline uint64_t equal_in_four(const uint32_t *lanes, uint32_t value) {
    __m128i equal = _mm_cmpeq_epi32(*(const __m128i *)lanes, _mm_set1_epi32(value));
    return (unsigned)_mm_movemask_ps(_mm_castsi128_ps(equal));
}

/* Whether any of four 12-byte records is of that kind. Their tags are words 2, 5, 8 and 11. */
static inline int kind_in_four(const void *records, uint32_t kind, uint32_t mask) {
    const float *words = records;
    __m128 tags = _mm_shuffle_ps(_mm_loadu_ps(words + 2), _mm_loadu_ps(words + 8), 0xcc);
    __m128i kinds = _mm_and_si128(_mm_castps_si128(tags), _mm_set1_epi32(mask));
    return _mm_movemask_epi8(_mm_cmpeq_epi32(kinds, _mm_set1_epi32(kind)));
}

/* Never a branch, which would be as hard to foresee as the recorded program's own. */
static inline uint64_t if_equal(uint64_t one, uint64_t other, uint64_t then, uint64_t otherwise) {
    __asm__("cmp %2, %1; cmove %3, %0" : "+r"(otherwise) : "r"(one), "re"(other), "r"(then) : "cc");
    return otherwise;
}

#else /* the same, for other processors */

static inline uint64_t size_in_bytes(uint64_t word) { return 8 - __builtin_clzll(word | 1) / 8; }

static inline uint64_t equal_in_four(const uint32_t *lanes, uint32_t value) {
    uint64_t equal = 0;
    for (int n = 0; n < 4; n++)
        equal |= (lanes[n] == value) << n;
    return equal;
}

static inline int kind_in_four(const void *records, uint32_t kind, uint32_t mask) {
    const uint32_t *words = records;
    return (words[2] & mask) == kind || (words[5] & mask) == kind || (words[8] & mask) == kind ||
           (words[11] & mask) == kind;
}

static inline uint64_t if_equal(uint64_t one, uint64_t other, uint64_t then, uint64_t otherwise) {
    return one == other ? then : otherwise;
}

#endif
