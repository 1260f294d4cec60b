/* Notices the returns of hooked functions by the stack pointer, so no return address is changed.
 *
 * Recording code comes here just before the return, and bare code just after it. */
#include "runtime.h"

void show_innermost(struct thread *thread)
{
    const struct watch *watch = innermost_watch(thread);
    thread->context.minus_watched_sp = watch ? -watch->sp : 0;
    thread->context.returns = (ARENA + (watch ? WATCH_TABLE_OFFSET : QUICK_TABLE_OFFSET)) / 8;
}

const struct watch *innermost_watch(const struct thread *thread)
{
    return thread->watch_count ? &thread->watches[thread->watch_count - 1] : 0;
}

/* For the entry of a function: those that longjmp or an exception has left are dropped. */
const struct watch *enclosing_watch(struct thread *thread)
{
    while (thread->watch_count && innermost_watch(thread)->sp < thread->context.registers[RSP])
        thread->watch_count--;
    show_innermost(thread);
    return innermost_watch(thread);
}

bool add_watch(struct thread *thread, u64 sp, void (*on_return)(struct thread *),
               bool needs_records)
{
    if (thread->watch_count == COUNT(thread->watches))
        return false;
    struct watch *place = &thread->watches[thread->watch_count++];
    for (; place > thread->watches && place[-1].sp < sp; place--)
        place[0] = place[-1];
    *place = (struct watch){sp, on_return, needs_records};
    show_innermost(thread);
    return true;
}

bool watch_return(struct thread *thread, void (*on_return)(struct thread *))
{
    return add_watch(thread, thread->context.registers[RSP], on_return, false);
}

bool watch_recorded_return(struct thread *thread, void (*on_return)(struct thread *))
{
    return add_watch(thread, thread->context.registers[RSP], on_return, true);
}

/* Bare code is slow to return while anything is watched. Says whether there were any. */
bool drop_recording_watches(struct thread *thread)
{
    u64 count = thread->watch_count;
    thread->watch_count = 0;
    for (u64 index = 0; index < count; index++)
        if (!thread->watches[index].needs_records)
            thread->watches[thread->watch_count++] = thread->watches[index];
    show_innermost(thread);
    return thread->watch_count < count;
}

/* After a tail call, several functions return at once. */
void watched_return(struct thread *thread)
{
    const struct watch *watch;
    u64 popped = thread->is_bare ? 8 : 0;
    while ((watch = innermost_watch(thread)) &&
           watch->sp + popped == thread->context.registers[RSP]) {
        thread->watch_count--;
        watch->on_return(thread);
    }
    show_innermost(thread);
}
