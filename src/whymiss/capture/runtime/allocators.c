/* Reports heap blocks. The allocator itself runs translated like any other code.
 *
 * The user's own allocators are pools, which may get their memory from the system's. */
#include "runtime.h"

static void report_free(struct thread *thread, bool is_pool, u64 block)
{
    uint32_t detail = is_pool ? DETAIL_POOL_FREE : 0;
    if (block && thread->is_bare)
        log_free(thread, detail, block);
    else if (block)
        emit(thread, KIND_FREE, detail, block);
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
    if (thread->is_bare) {
        log_allocation(thread, is_pool * FROM_POOL, block, call->size);
    } else {
        emit(thread, KIND_ALLOCATE, is_pool * FROM_POOL, block);
        emit_argument(thread, call->size);
    }
    consider_allocation(thread, block, call->size);
}

static void system_returns(struct thread *thread) { report_allocation(thread, false); }

static void pool_returns(struct thread *thread) { report_allocation(thread, true); }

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

void allocator_entered(struct thread *thread, u64 signature)
{
    u64 parameters[ROLE_IS_POOL + 1];
    for (int role = 0; role <= ROLE_IS_POOL; role++)
        parameters[role] = (signature >> role * ROLE_BITS) % (1 << ROLE_BITS);
    bool is_pool = parameters[ROLE_IS_POOL];
    enclosing_watch(thread);
    if (is_under_way(thread, false) || is_under_way(thread, is_pool))
        return; /* one allocator function has called another */

    u64 old_block = argument(thread, parameters[ROLE_BLOCK]);
    if (old_block)
        consider_free(thread, old_block);
    if (!parameters[ROLE_SIZE])
        return report_free(thread, is_pool, old_block);
    u64 count = parameters[ROLE_COUNT] ? argument(thread, parameters[ROLE_COUNT]) : 1;
    watch_return(thread, is_pool ? pool_returns : system_returns);
    thread->allocations[is_pool] = (struct allocation){
        .size = count * argument(thread, parameters[ROLE_SIZE]),
        .old_block = old_block,
        .destination = (u64 *)argument(thread, parameters[ROLE_OUT]),
        .sp = thread->context.registers[RSP],
    };
}
