/* Reports heap blocks. The allocator itself runs translated like any other code.
 *
 * The user's own allocators are pools, which may get their memory from the system's. */
#include "runtime.h"

#define SIZE_OF_TEXT ((1 << ROLE_BITS) - 1)
#define UNKNOWN_SIZE -1ul /* no block is that large */

void emit_allocation(struct thread *thread, bool is_pool, u64 block, u64 size)
{
    thread->has_told_of_blocks = true;
    emit(thread, KIND_ALLOCATE, is_pool * FROM_POOL, block);
    emit_argument(thread, size);
}

void emit_free(struct thread *thread, bool is_pool, u64 block)
{
    thread->has_told_of_blocks = true;
    emit(thread, KIND_FREE, is_pool ? DETAIL_POOL_FREE : 0, block);
}

static void report_free(struct thread *thread, bool is_pool, u64 block)
{
    if (block)
        (thread->is_bare ? log_free : emit_free)(thread, is_pool, block);
}

static void report_allocation(struct thread *thread, bool is_pool)
{
    struct allocation *call = &thread->allocations[is_pool];
    call->sp = 0;
    u64 block = thread->context.registers[RAX];
    if (call->destination) /* a pool need not return a status, let alone 0 for success */
        block = (int)block && !is_pool ? 0 : *call->destination;
    if (block || !call->size) /* or else realloc has failed, and the old block lives on */
        report_free(thread, is_pool, call->old_block);
    if (!block)
        return;
    if (call->size == UNKNOWN_SIZE)
        call->size = text_length((char *)block) + 1;
    (thread->is_bare ? log_allocation : emit_allocation)(thread, is_pool, block, call->size);
    consider_allocation(thread, block, call->size);
}

static void system_returns(struct thread *thread) { report_allocation(thread, false); }

static void pool_returns(struct thread *thread) { report_allocation(thread, true); }

/* Of malloc or its like, whose return address is at `sp`. */
void begin_allocation(struct thread *thread, u64 sp, u64 size)
{
    add_watch(thread, sp, system_returns, false);
    thread->allocations[false] = (struct allocation){.sp = sp, .size = size};
}

static bool is_under_way(const struct thread *thread, bool is_pool)
{
    u64 sp = thread->allocations[is_pool].sp;
    for (u64 index = thread->watch_count; index-- && thread->watches[index].sp <= sp;)
        if (thread->watches[index].on_return == (is_pool ? pool_returns : system_returns))
            return true;
    return false;
}

bool is_in_allocator(const struct thread *thread)
{
    return is_under_way(thread, false) || is_under_way(thread, true);
}

static int parameter(u64 signature, enum role role)
{
    return (signature >> role * ROLE_BITS) % (1 << ROLE_BITS);
}

void allocator_entered(struct thread *thread, u64 signature)
{
    bool is_pool = parameter(signature, ROLE_IS_POOL);
    enclosing_watch(thread);
    if (is_under_way(thread, false) || is_under_way(thread, is_pool))
        return; /* one allocator function has called another */

    u64 old_block = argument(thread, parameter(signature, ROLE_BLOCK));
    if (old_block)
        consider_free(thread, old_block);
    if (!parameter(signature, ROLE_SIZE))
        return report_free(thread, is_pool, old_block);
    int counter = parameter(signature, ROLE_COUNT), sizer = parameter(signature, ROLE_SIZE);
    u64 count = counter ? argument(thread, counter) : 1;
    watch_return(thread, is_pool ? pool_returns : system_returns);
    thread->allocations[is_pool] = (struct allocation){
        .size = sizer == SIZE_OF_TEXT ? UNKNOWN_SIZE : count * argument(thread, sizer),
        .old_block = old_block,
        .destination = (u64 *)argument(thread, parameter(signature, ROLE_OUT)),
        .sp = thread->context.registers[RSP],
    };
}
