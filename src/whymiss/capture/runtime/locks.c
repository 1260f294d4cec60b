/* Reports the calls of locks, barriers and their kin. They run translated like any other code. */
#include "runtime.h"

static void sync_returns(struct thread *thread)
{
    const u64 *r = thread->context.registers;
    emit(thread, KIND_CONTROL, CONTROL_SYNC_END, r[RSP]);
    emit_argument(thread, (uint32_t)r[RAX]);
}

void sync_entered(struct thread *thread, enum sync sync, int argument)
{
    static const char ARGUMENT_REGISTERS[] = {RDI, RSI, RDX};
    const u64 *r = thread->context.registers;
    if (!has_threads && sync != SYNC_REGION) /* the first region starts the threads */
        return;
    offer_turn(thread);
    enclosing_watch(thread);
    if (sync == SYNC_SIGNAL || (sync != SYNC_RELEASE && !watch_return(thread, sync_returns)))
        return;
    emit(thread, KIND_CONTROL, CONTROL_SYNC, r[RSP]);
    emit_argument(thread, sync);
    emit_argument(thread, argument ? r[(int)ARGUMENT_REGISTERS[argument - 1]] : 0);
    emit_argument(thread, r[RSI]);
}
