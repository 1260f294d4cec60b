/* The allocator's functions. Each calls the one that it hides, unless a plan places the block.
 * A block is logged after it is made and before it is released, so no two owners of an address
 * overlap in time. */
#include "library.h"

#include "choice.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define OWN_FRAME __builtin_frame_address(0)
#define USUAL_ALIGNMENT 16

/* What an allocator, the unwinder or a signal handler allocates meanwhile is passed straight on. */
static THREAD_LOCAL bool is_busy;
static bool has_log;

/* The hidden functions, for the blocks that are not logged; NULL if a plan may want those. */
static __typeof__(&malloc) direct_malloc;
static __typeof__(&free) direct_free;

static bool enter(void)
{
    static enum { UNTRIED, WANTED, IDLE } state;
    if (is_busy || state == IDLE)
        return false;
    is_busy = true;
    if (state == UNTRIED && environ) { /* which libc sets before any thread can start */
        int error = errno;
        has_log = is_on_glibc() && open_log();
        state = (is_on_glibc() && open_orders()) || has_log ? WANTED : IDLE;
        if (has_log && !orders) {
            direct_malloc = HIDDEN(malloc);
            direct_free = HIDDEN(free);
        }
        errno = error;
    }
    return is_busy = state == WANTED;
}

void initialise(void)
{
    if (enter())
        is_busy = false;
}

/* Now, in case the program clears its environment before it allocates. */
__attribute__((constructor)) static void start(void)
{
    if (!enter())
        return;
    if (orders) {
        int error = errno;
        bind_main_thread();
        place_statics();
        errno = error;
    }
    is_busy = false;
}

static void *leave(enum event event, void *block, size_t size, const u64 *base)
{
    if (has_log && block && block != MAP_FAILED)
        log_block(event, block, size, base);
    is_busy = false;
    return block;
}

/* NULL leaves the request to the hidden allocator, which also knows how to refuse it. */
static inline void *planned(size_t size, size_t alignment, bool is_zeroed, const u64 *base)
{
    if (!orders || size < orders->min_size || !alignment || alignment & (alignment - 1))
        return NULL;
    struct policy *policy = policy_for(size, base);
    return policy ? placed_block(policy, size, alignment, is_zeroed) : NULL;
}

#define ALLOCATED(size, alignment, is_zeroed, call) \
    (enter() ? leave(EVENT_ALLOCATE, planned(size, alignment, is_zeroed, OWN_FRAME) ?: call, size, \
                     OWN_FRAME) \
             : call)

static NOT_INLINE void *allocate(size_t size)
{
    return ALLOCATED(size, USUAL_ALIGNMENT, false, HIDDEN(malloc)(size));
}

/* Both are tail calls. */
EXPORTED void *malloc(size_t size)
{
    const u64 *base = (const u64 *)__builtin_dwarf_cfa() - 2; /* as OWN_FRAME, without making one */
    return direct_malloc && passes_over(size, base) ? direct_malloc(size) : allocate(size);
}

EXPORTED void *valloc(size_t size) { return ALLOCATED(size, PAGE, false, HIDDEN(valloc)(size)); }

EXPORTED void *calloc(size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        total = 0;
    return ALLOCATED(total, USUAL_ALIGNMENT, true, HIDDEN(calloc)(count, size));
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return ALLOCATED(size, alignment, false, HIDDEN(memalign)(alignment, size));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return ALLOCATED(size, alignment, false, HIDDEN(aligned_alloc)(alignment, size));
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || !enter())
        return HIDDEN(posix_memalign)(block, alignment, size);
    void *made = planned(size, alignment, false, OWN_FRAME);
    int error = made ? 0 : HIDDEN(posix_memalign)(&made, alignment, size);
    if (!error)
        *block = made;
    leave(EVENT_ALLOCATE, error ? NULL : made, size, OWN_FRAME);
    return error;
}

EXPORTED size_t malloc_usable_size(void *block)
{
    return is_placed(block) ? placed_size(block) : HIDDEN(malloc_usable_size)(block);
}

static void *resize(void *old, size_t size)
{
    return is_placed(old) ? resize_placed(old, size) : HIDDEN(realloc)(old, size);
}

/* A block that is placed keeps its policy, whoever resizes it. */
EXPORTED void *realloc(void *old, size_t size)
{
    if (!enter())
        return resize(old, size);
    u64 before = has_log && unmark_logged(old) ? now() : 0;
    void *block = is_placed(old) ? NULL : planned(size, USUAL_ALIGNMENT, false, OWN_FRAME);
    if (!block) {
        block = resize(old, size);
    } else if (old) {
        size_t old_size = HIDDEN(malloc_usable_size)(old);
        memcpy(block, old, old_size < size ? old_size : size);
        HIDDEN(free)(old);
    }
    if (before && (block || !size))
        log_release(EVENT_FREE, old, 0, before);
    else if (before) /* it has failed, and the old block lives on */
        mark_logged(old);
    return leave(EVENT_ALLOCATE, block, size, OWN_FRAME);
}

static NOT_INLINE void release(void *block)
{
    bool is_logged = has_log && unmark_logged(block) && enter();
    if (is_logged)
        log_release(EVENT_FREE, block, 0, now());
    (orders && is_placed(block) ? free_placed : HIDDEN(free))(block);
    if (is_logged)
        is_busy = false;
}

EXPORTED void free(void *block)
{
    if (direct_free && !may_be_logged(block))
        direct_free(block);
    else
        release(block);
}

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    if (!(flags & MAP_ANONYMOUS) || !enter())
        return HIDDEN(mmap)(address, size, protection, flags, file, offset);
    void *block = HIDDEN(mmap)(address, size, protection, flags, file, offset);
    struct policy *policy = orders && block != MAP_FAILED ? policy_for(size, OWN_FRAME) : NULL;
    if (policy) {
        count_block(policy, size);
        if ((u64)block & (policy->alignment - 1))
            policy->errors[STEP_ALIGNMENT] = EINVAL;
        place_pages(policy, block, size, protection & PROT_WRITE && !(flags & MAP_SHARED));
    }
    return leave(EVENT_MAP, block, size, OWN_FRAME);
}

EXPORTED __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

EXPORTED int munmap(void *address, size_t size)
{
    if (!has_log || !enter())
        return HIDDEN(munmap)(address, size);
    u64 before = now();
    int result = HIDDEN(munmap)(address, size);
    if (!result)
        log_release(EVENT_UNMAP, address, size, before);
    is_busy = false;
    return result;
}
