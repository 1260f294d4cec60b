/* Holds each version of the intrinsics to obvious loops. Given an argument, it avoids AVX-512. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "lanes.h"

static void check_lanes(uint64_t ways) {
    _Alignas(64) uint32_t lanes[32], before[32];
    for (int n = 0; n < 32; n++)
        before[n] = 0x80000000u + 2 * (n * 7 % 32) + rand() % 2;
    uint32_t value = 0x80000000u + rand() % 80;
    uint64_t matches = 0, until = rand() % ways;
    for (uint64_t n = 0; n < ways; n++)
        matches |= (uint64_t)(before[n] / 2 == value / 2) << n;
    memcpy(lanes, before, sizeof lanes);
    assert(matching_lanes(lanes, value, (1ull << ways) - 1) == matches);

    shift_in(lanes, value, until);
    for (uint64_t n = 0; n < 32; n++)
        assert(lanes[n] == (n == 0 ? value : before[n - (n <= until)]));

    memcpy(lanes, before, sizeof lanes);
    push_front(lanes, value, ways - 1);
    for (uint64_t n = 0; n < ways; n++)
        assert(lanes[n] == (n == 0 ? value : before[n - 1]));
}

static void check_stamps(uint64_t count) {
    uint64_t stamps[80], least = 0;
    for (uint64_t n = 0; n < count; n++) {
        stamps[n] = (uint64_t)(rand() % 40) << (rand() % 2 ? 12 : 55);
        least = stamps[n] < stamps[least] ? n : least;
    }
    assert(least_stamp(stamps, count) == least);
    assert(index_of(stamps, count, stamps[least]) == (int64_t)least);
    assert(index_of(stamps, count, 1) == -1);
}

static void check_prints(void) {
    uint16_t prints[16], value = 0xFFFC + rand() % 4;
    uint64_t matches = 0;
    for (int n = 0; n < 16; n++) {
        prints[n] = 0xFFFC + rand() % 8;
        matches |= (uint64_t)(prints[n] == value) << n;
    }
    assert(equal_lanes(prints, value) == matches);
}

int main(int count, char **arguments) {
#ifdef HAS_SSE2
    has_avx512 &= count == 1;
#endif
    for (int round = 0; round < 20000; round++) {
        check_lanes(1 + round % 32);
        check_stamps(2 + round % 79);
        check_prints();
    }
}
