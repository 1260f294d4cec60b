/* Reports the calls of locks, barriers and their kin. They run translated like any other code. */
#include "runtime.h"

static void sync_returns(struct thread *thread)
{
    const u64 *r = thread->context.registers;
    emit(thread, KIND_CONTROL, CONTROL_SYNC_END, r[RSP]);
    emit_argument(thread, (uint32_t)r[RAX]);
}

void sync_entered(struct thread *thread, enum sync sync, int parameter)
{
    const u64 *r = thread->context.registers;
    if (sync == SYNC_REGION)
        region_entered(thread);
    if (thread->is_bare || (!has_threads && sync != SYNC_REGION)) /* a region starts threads */
        return;
    offer_turn(thread);
    enclosing_watch(thread);
    if (sync == SYNC_SIGNAL ||
        (sync != SYNC_RELEASE && !watch_recorded_return(thread, sync_returns)))
        return;
    emit(thread, KIND_CONTROL, CONTROL_SYNC, r[RSP]);
    emit_argument(thread, sync);
    emit_argument(thread, argument(thread, parameter));
    emit_argument(thread, r[RSI]);
}
