/* The allocator's functions, each of which calls the one that it hides. A block is logged after it
 * is made and before it is released, so no two owners of an address overlap in time. */
#include "library.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define OWN_FRAME __builtin_frame_address(0)

/* Looked up at first use, since other libraries' constructors may run before ours. */
#define HIDDEN(name) \
    ({ \
        static __typeof__(&name) hidden; \
        hidden ?: (hidden = dlsym(RTLD_NEXT, #name)); \
    })

/* What an allocator, the unwinder or a signal handler allocates meanwhile is passed straight on. */
static THREAD_LOCAL bool is_busy;

static bool enter(void)
{
    static enum { UNTRIED, OPEN, ABSENT } log_state;
    if (is_busy || log_state == ABSENT)
        return false;
    is_busy = true;
    if (log_state == UNTRIED && environ) { /* which libc sets before any thread can start */
        int error = errno;
        log_state = open_log() ? OPEN : ABSENT;
        errno = error;
    }
    return is_busy = log_state == OPEN;
}

/* Now, in case the program clears its environment before it allocates. */
__attribute__((constructor)) static void start(void)
{
    if (enter())
        is_busy = false;
}

static void *leave(enum event event, void *block, size_t size, const u64 *base)
{
    if (block && block != MAP_FAILED)
        log_block(event, block, size, base);
    is_busy = false;
    return block;
}

#define ALLOCATED(size, call) (enter() ? leave(EVENT_ALLOCATE, call, size, OWN_FRAME) : call)

EXPORTED void *malloc(size_t size) { return ALLOCATED(size, HIDDEN(malloc)(size)); }

EXPORTED void *valloc(size_t size) { return ALLOCATED(size, HIDDEN(valloc)(size)); }

EXPORTED void *calloc(size_t count, size_t size)
{
    return ALLOCATED(count * size, HIDDEN(calloc)(count, size));
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return ALLOCATED(size, HIDDEN(memalign)(alignment, size));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return ALLOCATED(size, HIDDEN(aligned_alloc)(alignment, size));
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    bool is_logged = enter();
    int error = HIDDEN(posix_memalign)(block, alignment, size);
    if (is_logged)
        leave(EVENT_ALLOCATE, error ? NULL : *block, size, OWN_FRAME);
    return error;
}

EXPORTED void *realloc(void *old, size_t size)
{
    if (!enter())
        return HIDDEN(realloc)(old, size);
    u64 before = old ? now() : 0;
    void *block = HIDDEN(realloc)(old, size);
    if (old && (block || !size)) /* or else it has failed, and the old block lives on */
        log_release(EVENT_FREE, old, 0, before);
    return leave(EVENT_ALLOCATE, block, size, OWN_FRAME);
}

EXPORTED void free(void *block)
{
    bool is_logged = block && enter();
    if (is_logged)
        log_release(EVENT_FREE, block, 0, now());
    HIDDEN(free)(block);
    if (is_logged)
        is_busy = false;
}

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    bool is_logged = flags & MAP_ANONYMOUS && enter();
    void *block = HIDDEN(mmap)(address, size, protection, flags, file, offset);
    return is_logged ? leave(EVENT_MAP, block, size, OWN_FRAME) : block;
}

EXPORTED __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

EXPORTED int munmap(void *address, size_t size)
{
    if (!enter())
        return HIDDEN(munmap)(address, size);
    u64 before = now();
    int result = HIDDEN(munmap)(address, size);
    if (!result)
        log_release(EVENT_UNMAP, address, size, before);
    is_busy = false;
    return result;
}
