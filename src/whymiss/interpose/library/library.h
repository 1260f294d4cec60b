/* The library that is preloaded into a program that runs natively. */
#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>

#include "interpose.h"

typedef uint64_t u64;

#define EXPORTED __attribute__((visibility("default")))
/* Any other model may call malloc on first use. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define GOLDEN_RATIO 0x9E3779B97F4A7C15ul

struct calls {
    size_t count;
    u64 addresses[MAX_CALLS]; /* return addresses, innermost first */
};

/* unwind.c. `base` is a frame pointer: the saved rbp is there, and then a return address. */
void unwind_exactly(const u64 *base, struct calls *calls);
void unwind_quickly(const u64 *base, struct calls *calls);

/* log.c */
bool open_log(void);
u64 now(void);
void log_block(enum event event, const void *block, size_t size, const u64 *base);
void log_release(enum event event, const void *block, size_t size, u64 time);
