/* Where the runtime takes control, and what it does each time that translated code comes back. */
#include <linux/prctl.h>
#include <linux/rseq.h>

#include "runtime.h"

#define RSEQ_SIGNATURE 0x53053053 /* glibc's, on x86 */
#define INITIAL_FLAGS 0x202

extern const long __rseq_offset __attribute__((weak, visibility("default")));

/* The kernel would look for restartable sequences at addresses that no longer run. */
static void turn_rseq_off(void)
{
    if (&__rseq_offset)
        SYS(rseq, thread_pointer() + __rseq_offset, 32, RSEQ_FLAG_UNREGISTER, RSEQ_SIGNATURE);
}

/* Returns only if the process is to run natively. */
void take_control(const u64 registers[16], char **environment)
{
    if (!take_session_variables(environment) || !join_session(0))
        return;
    if (HEADER->is_root)
        SYS(prctl, PR_SET_PDEATHSIG, SIGKILL);
    struct thread *thread = claim_thread();
    if (!thread)
        die();
    struct context *context = &thread->context;
    memcpy(context->registers, registers, sizeof context->registers);
    context->pc = *(u64 *)context->registers[RSP];
    context->registers[RSP] += 8;
    context->flags = INITIAL_FLAGS;
    enter_thread(thread);
    announce_thread(thread);
    inherit_affinity(thread);
    catch_faults(thread);
    turn_rseq_off();
    on_runtime_stack(dispatch);
}

/* Goes on at the context's pc, as an indirect branch would. */
noreturn void dispatch(struct thread *thread)
{
    const u64 *table = (u64 *)(ARENA + TABLE_OFFSET);
    thread->context.target = thread->context.pc;
    resume(table[thread->context.pc % TABLE_ENTRIES]);
}

static u64 translation(struct thread *thread, bool indirect)
{
    u64 address = ask(thread, REQUEST_TRANSLATE, thread->context.pc, indirect, 0)[0];
    if (address)
        return address;
    thread->jumped_to_no_code = true; /* so let the processor raise the fault */
    return thread->context.pc;
}

noreturn void pass_gate(struct thread *thread, const struct gate *gate)
{
    thread->context.pc = gate->pc;
    rearm_signal_stack(thread);
    report_work(thread);
    switch ((enum reason)gate->reason) {
    case REASON_FLUSH:
        publish(thread);
        keep_pace(thread);
        release_signals(thread);
        consider_flush(thread);
        break;
    case REASON_LOOKUP:
        thread->context.pc = thread->context.target;
        resume(translation(thread, true));
    case REASON_STALE:
        ask(thread, REQUEST_FORGET, gate->pc, gate->argument, 0);
        /* fall through */
    case REASON_LINK:
        resume(translation(thread, false));
    case REASON_SYSTEM_CALL:
        system_call(thread);
        break;
    case REASON_ALLOCATOR_ENTRY:
        allocator_entered(thread, gate->argument);
        break;
    case REASON_SYNC_ENTRY:
        sync_entered(thread, gate->argument % 256, gate->argument / 256);
        break;
    case REASON_GET_CPU_ENTRY:
        get_cpu_entered(thread);
        break;
    case REASON_DETAILED_ENTRY:
        detailed_function_entered(thread);
        break;
    case REASON_WATCHED_RETURN:
        watched_return(thread);
        break;
    case REASON_ATOMIC:
        offer_turn(thread);
        break;
    case REASON_SPIN_PROBE:
        probe_spin(thread);
        break;
    case REASON_UNSUPPORTED:
        publish(thread);
        ask(thread, REQUEST_GIVE_UP, gate->pc, 0, 0);
        die();
    }
    resume((u64)gate + gate->resume);
}
