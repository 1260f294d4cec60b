/* Notices the returns of hooked functions by the stack pointer, so no return address is changed. */
#include "runtime.h"

static void show_innermost(struct thread *thread)
{
    const struct watch *watch = innermost_watch(thread);
    thread->context.minus_watched_sp = watch ? -watch->sp : 0;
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

bool watch_return(struct thread *thread, void (*on_return)(struct thread *))
{
    if (thread->watch_count == COUNT(thread->watches))
        return false;
    thread->watches[thread->watch_count++] =
        (struct watch){thread->context.registers[RSP], on_return};
    show_innermost(thread);
    return true;
}

/* After a tail call, several functions return at once. */
void watched_return(struct thread *thread)
{
    const struct watch *watch;
    while ((watch = innermost_watch(thread)) && watch->sp == thread->context.registers[RSP]) {
        thread->watch_count--;
        watch->on_return(thread);
    }
    show_innermost(thread);
}
