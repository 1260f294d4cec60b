/* Reports heap blocks. The allocator itself runs translated like any other code; its return is
 * recognised by the stack pointer, so no return address is changed. */
#include "runtime.h"

/* Other threads may use an address as soon as they learn of it, so they must find it published. */
static void tell_other_threads(struct thread *thread)
{
    if (has_threads)
        publish(thread);
}

static void report_free(struct thread *thread, u64 block)
{
    if (!block)
        return;
    consider_free(thread, block);
    emit(thread, KIND_FREE, 0, block);
    tell_other_threads(thread);
}

void allocator_entered(struct thread *thread, enum allocator allocator)
{
    struct context *context = &thread->context;
    const u64 *r = context->registers;
    if (context->minus_watched_sp && r[RSP] <= -context->minus_watched_sp)
        return; /* one allocator function has called another */
    thread->block_destination = 0;
    switch (allocator) {
    case ALLOCATOR_FREE:
        return report_free(thread, r[RDI]);
    case ALLOCATOR_MALLOC:
        thread->block_size = r[RDI];
        break;
    case ALLOCATOR_CALLOC:
        thread->block_size = r[RDI] * r[RSI];
        break;
    case ALLOCATOR_REALLOC:
        report_free(thread, r[RDI]);
        /* fall through */
    case ALLOCATOR_MEMALIGN:
        thread->block_size = r[RSI];
        break;
    case ALLOCATOR_POSIX_MEMALIGN:
        thread->block_destination = (u64 *)r[RDI];
        thread->block_size = r[RDX];
        break;
    }
    context->minus_watched_sp = -r[RSP];
}

void allocator_returns(struct thread *thread)
{
    u64 block = thread->context.registers[RAX];
    thread->context.minus_watched_sp = 0;
    if (thread->block_destination)
        block = (int)block ? 0 : *thread->block_destination;
    if (!block)
        return;
    emit(thread, KIND_ALLOCATE, 0, block);
    emit_argument(thread, thread->block_size);
    tell_other_threads(thread);
    consider_allocation(thread, block, thread->block_size);
}
