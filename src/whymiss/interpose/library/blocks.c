/* The allocator for placed blocks. They never share a page with other variables, and no policy
 * outlives them to fall on whatever has their addresses next.
 *
 * Memory comes in regions that start at a huge page, with a header just before. A region is one
 * large block, or a slab of small ones of one size. */
#include "library.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define ADDRESS_SPACE (1ul << 47)
#define LARGEST_SLOT (256ul << 10)
#define CLASSES 64
#define SPARES 8
#define LARGEST_SPARE (32ul << 20) /* glibc, too, maps anything larger afresh each time */

struct region {
    struct policy *policy;
    size_t size; /* of each block */
    size_t length; /* of the whole, without the header's page */
    bool is_slab;
};

struct class {
    void *freed; /* each holds the next */
    char *unused, *end; /* of the latest slab */
};

struct pool {
    pthread_mutex_t lock;
    struct class classes[CLASSES];
    void *spares[SPARES]; /* large blocks that were freed, and whose pages are in place */
    unsigned turn;
};

static struct pool *pools; /* one for each policy */
static u64 *region_starts; /* a bit for each huge page of the address space */

static void lock_all(void)
{
    for (size_t index = 0; index < orders->policy_count; index++)
        pthread_mutex_lock(&pools[index].lock);
}

static void unlock_all(void)
{
    for (size_t index = 0; index < orders->policy_count; index++)
        pthread_mutex_unlock(&pools[index].lock);
}

bool open_blocks(void)
{
    size_t bitmap = ADDRESS_SPACE / HUGE_PAGE / 8;
    pools = map_private(MAX_POLICIES * sizeof *pools);
    region_starts = pools ? map_private(bitmap) : NULL;
    if (region_starts)
        madvise(region_starts, bitmap, MADV_NOHUGEPAGE);
    return region_starts && !pthread_atfork(lock_all, unlock_all, unlock_all);
}

bool is_placed(const void *block)
{
    u64 page = (u64)block % ADDRESS_SPACE / HUGE_PAGE;
    return region_starts && region_starts[page / 64] >> page % 64 & 1;
}

static void flip_bit(const void *start)
{
    u64 page = (u64)start / HUGE_PAGE;
    __atomic_fetch_xor(&region_starts[page / 64], 1ul << page % 64, __ATOMIC_SEQ_CST);
}

static struct region *region_of(const void *block)
{
    return (struct region *)((u64)block & -HUGE_PAGE) - 1;
}

static struct pool *pool_of(const struct policy *policy) { return &pools[policy - policies()]; }

size_t placed_size(const void *block) { return region_of(block)->size; }

static char *new_region(struct policy *policy, size_t size, size_t alignment, bool is_slab)
{
    size_t length = ROUND_UP(size, HUGE_PAGE), slack = ROUND_UP(alignment, HUGE_PAGE);
    char *mapped = map_private(length + slack);
    if (!mapped) {
        policy->errors[STEP_MEMORY] = errno;
        return NULL;
    }
    char *start = (char *)ROUND_UP((u64)mapped + PAGE, slack);
    unmap(mapped, start - PAGE - mapped);
    unmap(start + length, mapped + slack - start);
    *region_of(start) = (struct region){policy, size, length, is_slab};
    place_pages(policy, start, is_slab ? length : size, true);
    flip_bit(start);
    return start;
}

/* Rounds a size up to a multiple of 16, and above 128 to one of four steps in each doubling. */
static size_t class_of(size_t *size)
{
    int shift = *size <= 128 ? 4 : 61 - __builtin_clzl(*size - 1);
    *size = ROUND_UP(*size, 1ul << shift);
    return 4 * (shift - 4) + (*size >> shift);
}

static void *small_block(struct policy *policy, size_t size, bool *is_used)
{
    struct pool *pool = pool_of(policy);
    struct class *class = &pool->classes[class_of(&size)];
    pthread_mutex_lock(&pool->lock);
    void *block = class->freed;
    if ((*is_used = block)) {
        class->freed = *(void **)block;
    } else if (class->unused != class->end) {
        block = class->unused;
        class->unused += size;
    } else if ((block = new_region(policy, size, size, true))) {
        class->unused = block + size;
        class->end = block + HUGE_PAGE / size * size;
    }
    pthread_mutex_unlock(&pool->lock);
    return block;
}

static void *large_block(struct policy *policy, size_t size, size_t alignment, bool *is_used)
{
    struct pool *pool = pool_of(policy);
    void *block = NULL;
    size = ROUND_UP(size, policy->advice == MADV_HUGEPAGE ? HUGE_PAGE : PAGE);
    pthread_mutex_lock(&pool->lock);
    for (void **spare = pool->spares; !block && spare < pool->spares + SPARES; spare++) {
        if (*spare && placed_size(*spare) - size <= size / 8 && (u64)*spare % alignment == 0) {
            block = *spare;
            *spare = NULL;
        }
    }
    pthread_mutex_unlock(&pool->lock);
    *is_used = block;
    return block ?: new_region(policy, size, alignment, false);
}

void *placed_block(struct policy *policy, size_t size, size_t alignment, bool is_zeroed)
{
    if (size >= ADDRESS_SPACE || alignment >= ADDRESS_SPACE)
        return NULL;
    int error = errno;
    bool is_used;
    alignment = alignment > policy->alignment ? alignment : policy->alignment;
    size_t slot = ROUND_UP(size, alignment);
    /* A large block is rounded up to whole pages, which must not more than double it. */
    size_t largest = policy->advice == MADV_HUGEPAGE ? HUGE_PAGE / 2 : LARGEST_SLOT;
    void *block = slot <= largest ? small_block(policy, slot, &is_used)
                                  : large_block(policy, size, alignment, &is_used);
    if (block)
        count_block(policy, size);
    if (is_used && is_zeroed)
        memset(block, 0, size);
    errno = error;
    return block;
}

void free_placed(void *block)
{
    struct region region = *region_of(block);
    struct pool *pool = pool_of(region.policy);
    void *surplus = NULL;
    pthread_mutex_lock(&pool->lock);
    if (region.is_slab) {
        struct class *class = &pool->classes[class_of(&region.size)];
        *(void **)block = class->freed;
        class->freed = block;
    } else if (region.size <= LARGEST_SPARE) {
        void **spare = &pool->spares[pool->turn++ % SPARES];
        surplus = *spare;
        *spare = block;
    } else {
        surplus = block;
    }
    pthread_mutex_unlock(&pool->lock);
    if (surplus) {
        flip_bit(surplus);
        unmap(surplus - PAGE, PAGE + region_of(surplus)->length);
    }
}

void *resize_placed(void *old, size_t size)
{
    struct region region = *region_of(old);
    if (size <= region.size && size > region.size / 2)
        return old;
    void *block = NULL;
    if (size) {
        /* Growth in small steps would otherwise copy it all each time. */
        size_t ample = region.size + region.size / 8;
        size_t room = size > region.size && size < ample ? ample : size;
        block = placed_block(region.policy, room, 16, false) ?: HIDDEN(malloc)(size);
        if (!block)
            return NULL;
        memcpy(block, old, size < region.size ? size : region.size);
    }
    free_placed(old);
    return block;
}
