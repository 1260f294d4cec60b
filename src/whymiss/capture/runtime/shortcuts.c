/* Takes up the malloc or free that bare code has left word of, to spare itself an entry. */
#include "runtime.h"

#define OPEN ~0ul        /* in place of a freed block: bare code may leave one */
#define BUSY_STREAK 4096 /* entries for allocators in a row */

/* A free that waits is seen late. That is safe only while no other thread can be given the block,
 * and no pause for names is likely to be missed. */
void take_shortcuts(struct thread *thread, bool is_for_allocator)
{
    struct context *context = &thread->context;
    u64 block = context->freed;
    thread->allocator_streak = is_for_allocator ? thread->allocator_streak + 1 : 0;
    context->freed = thread->allocator_streak >= BUSY_STREAK && !has_threads ? OPEN : 0;
    if (block && block != OPEN) {
        check_in_before_free(thread, block);
        log_free(thread, false, block);
    }
    if (context->minus_watched_sp && !thread->watch_count)
        begin_allocation(thread, -context->minus_watched_sp, context->requested);
}
