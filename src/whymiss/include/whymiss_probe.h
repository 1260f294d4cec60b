/* Probes in C or C++, for `whymiss run --probe LIBRARY`. See docs/probes.md.
 *
 * The library is loaded into whymiss and not into the program, whose addresses it cannot follow. */
#ifndef WHYMISS_PROBE_H
#define WHYMISS_PROBE_H

#include <stddef.h>
#include <stdint.h>

enum whymiss_kind {
    WHYMISS_LOAD,
    WHYMISS_STORE,
    WHYMISS_PREFETCH,
    WHYMISS_ALLOCATE,
    WHYMISS_FREE,
    WHYMISS_ENTRY,
    WHYMISS_EXIT
};

enum whymiss_option {
    WHYMISS_VALUES = 1,
    WHYMISS_STACK_POINTER = 2,
    WHYMISS_ARGUMENTS = 4,
    WHYMISS_OUTCOMES = 8,
    WHYMISS_EVICTIONS = 16
};

/* A cache line that an access evicted, or had prefetched. */
struct whymiss_line {
    uint64_t address;
    const char *variable;
    uint8_t level; /* 1 for L1 */
    uint8_t is_evicted, is_dirty, by_prefetch;
};

/* Equal strings have equal addresses, and stay valid. What was not asked for is 0. */
struct whymiss_event {
    int64_t kind, process, thread;
    uint64_t ip;
    int64_t line;
    uint64_t address, size;
    int64_t offset, index;
    const char *instruction, *function, *file, *variable, *field;
    uint64_t stack_pointer;
    int64_t has_value;
    union {
        union {
            uint8_t bytes[64];
            int32_t ints[16];
            int64_t longs[8];
            float floats[16];
            double doubles[8];
        } value;
        struct {
            int64_t integers[6];
            double doubles[8];
        } arguments;
        struct {
            int64_t integers[2];
            double doubles[2];
        } result;
    };
    uint8_t misses[8], cold[8], prefetched[8], useful[8]; /* by level, from L1 at 0 */
    int64_t tlb_misses, cycles;
    const struct whymiss_line *lines;
    size_t line_count;
};

struct whymiss_probe {
    const char *selector;
    unsigned options;
    int (*function)(const struct whymiss_event *events, size_t count);
};

#ifdef __cplusplus
#define WHYMISS_PROBE_LINKAGE_ extern "C"
#else
#define WHYMISS_PROBE_LINKAGE_
#endif

/* Starts a function of `events` and `count`. It is called a last time with a count of 0, and stops
 * the run if it returns anything but 0. */
#define WHYMISS_PROBE(name, selector, options)                                                     \
    static int name(const struct whymiss_event *events, size_t count);                             \
    WHYMISS_PROBE_LINKAGE_ __attribute__((visibility("default")))                                  \
    const struct whymiss_probe whymiss_probe_v1_##name = {selector, options, name};                \
    static int name(const struct whymiss_event *events, size_t count)

#endif
