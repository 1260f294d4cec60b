/* Gives huge pages to a Bloom filter of 64 MiB.
 *
 * kind: tlb
 * object: filter
 * what-if: huge-pages filter
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { BYTES = 1 << 26, KEYS = 4000000, HASHES = 3 };

int main(void) {
    uint8_t *filter = aligned_alloc(2 << 20, BYTES);
#ifdef FIXED
    madvise(filter, BYTES, MADV_HUGEPAGE);
#endif
    memset(filter, 0, BYTES);
    long seen = 0;
    for (uint64_t key = 0; key < KEYS; key++) {
        uint64_t hash = key % (KEYS / 2) + 1;
        int is_known = 1;
        for (int turn = 0; turn < HASHES; turn++) {
            hash = (hash ^ hash >> 31) * 0x9E3779B97F4A7C15u;
            is_known &= filter[hash >> 38] >> hash % 8;
            filter[hash >> 38] |= 1 << hash % 8;
        }
        seen += is_known;
    }
    printf("%ld\n", seen);
}
