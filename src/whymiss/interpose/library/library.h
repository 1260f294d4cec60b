/* The library that is preloaded into a program that runs natively. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

#include "interpose.h"

typedef uint64_t u64;

#define EXPORTED __attribute__((visibility("default")))
#define INTERNAL __attribute__((visibility("hidden"))) /* spares a look-up in the GOT */
#define NOT_INLINE __attribute__((noinline))
/* Any other model may call malloc on first use. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define LARGE_BLOCK (64 << 10) /* touching it takes longer than an exact call stack */
#define GOLDEN_RATIO 0x9E3779B97F4A7C15ul
#define PAGE 4096ul
#define HUGE_PAGE (2ul << 20)
#define ROUND_UP(size, unit) (((size) + (unit) - 1) & -(unit))

/* The function that ours hides. Looked up at first use, since other libraries' constructors may
 * run before ours. */
#define LOOKED_UP(name, search) \
    ({ \
        static __typeof__(&name) hidden; \
        hidden ?: (hidden = search); \
    })
#define HIDDEN(name) LOOKED_UP(name, dlsym(RTLD_NEXT, #name))

struct calls {
    size_t count;
    u64 addresses[MAX_CALLS]; /* return addresses, innermost first */
};

/* unwind.c. `base` is a frame pointer: the saved rbp is there, and then a return address. */
u64 hashed_stack(const u64 *base, size_t block_size, struct calls *calls);

/* memory.c. These mappings are neither logged nor placed. NULL if there is no room. */
void *map_private(size_t size);
void unmap(void *start, size_t size);
void *map_shared(const char *variable, bool is_right(const void *start, size_t size));

/* musl.c */
bool is_on_glibc(void);

/* allocators.c */
void initialise(void);

/* log.c */
bool open_log(void);
u64 now(void);
void log_block(enum event event, const void *block, size_t size, const u64 *base);
void log_release(enum event event, const void *block, size_t size, u64 time);

/* orders.c */
extern INTERNAL struct orders *orders; /* NULL without a plan */
bool open_orders(void);
struct policy *policy_for(size_t size, const u64 *base);
void place_statics(void);

static inline struct policy *policies(void) { return (struct policy *)(orders + 1); }

/* blocks.c */
bool open_blocks(void);
bool is_placed(const void *block);
void *placed_block(struct policy *policy, size_t size, size_t alignment, bool is_zeroed);
void *resize_placed(void *block, size_t size);
size_t placed_size(const void *block);
void free_placed(void *block);

/* pages.c */
void count_block(struct policy *policy, size_t size);
void place_pages(struct policy *policy, char *start, size_t size, bool is_writable);
void place_static(struct policy *policy, const struct answer *variable);
void prefer_node(struct policy *policy, char *start, size_t size, int node);

/* colours.c. A node of -1 is any. */
void colour_pages(struct policy *policy, char *start, size_t size, int node);

/* threads.c */
void bind_main_thread(void);
