/* Reports heap blocks. The allocator itself runs translated like any other code. */
#include "runtime.h"

static void report_free(struct thread *thread, u64 block)
{
    if (block)
        emit(thread, KIND_FREE, 0, block);
}

static void allocator_returns(struct thread *thread)
{
    u64 block = thread->context.registers[RAX];
    if (thread->block_destination)
        block = (int)block ? 0 : *thread->block_destination;
    if (block || !thread->block_size) /* or else realloc has failed, and the old block lives on */
        report_free(thread, thread->old_block);
    if (!block)
        return;
    emit(thread, KIND_ALLOCATE, 0, block);
    emit_argument(thread, thread->block_size);
    consider_allocation(thread, block, thread->block_size);
}

bool is_in_allocator(const struct thread *thread)
{
    for (u64 index = thread->watch_count; index--;)
        if (thread->watches[index].on_return == allocator_returns)
            return true;
    return false;
}

void allocator_entered(struct thread *thread, enum allocator allocator)
{
    const u64 *r = thread->context.registers;
    enclosing_watch(thread);
    if (is_in_allocator(thread))
        return; /* one allocator function has called another */
    bool frees = allocator == ALLOCATOR_FREE || allocator == ALLOCATOR_REALLOC;
    thread->old_block = frees ? r[RDI] : 0;
    thread->block_destination = 0;
    if (thread->old_block)
        consider_free(thread, thread->old_block);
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
    case ALLOCATOR_MEMALIGN:
        thread->block_size = r[RSI];
        break;
    case ALLOCATOR_POSIX_MEMALIGN:
        thread->block_destination = (u64 *)r[RDI];
        thread->block_size = r[RDX];
        break;
    }
    watch_return(thread, allocator_returns);
}
