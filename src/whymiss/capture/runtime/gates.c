/* Where the runtime takes control, and what it does each time that translated code comes back. */
#include <linux/prctl.h>
#include <linux/rseq.h>

#include "runtime.h"

#define RSEQ_SIGNATURE 0x53053053 /* glibc's, on x86 */
#define INITIAL_FLAGS 0x202
#define USER_SPACE_END (1ul << 47)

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
    begin_process(thread);
    announce_thread(thread);
    inherit_affinity(thread);
    catch_faults(thread);
    turn_rseq_off();
    on_runtime_stack(dispatch);
}

struct thread *current_thread(void)
{
    struct thread *thread;
    __asm__ volatile("mov %%gs:" CONTEXT_SELF ", %0" : "=r"(thread));
    return thread;
}

/* Bare code never publishes, so time must not wait for it. */
static void prepare_to_resume(struct thread *thread)
{
    if (thread->is_bare) {
        if (has_unpublished(thread))
            publish(thread);
        go_away(thread);
        thread->parked_cursor = thread->context.cursor;
    }
    if (is_wanted(thread) == thread->is_bare && !thread->has_postponed)
        ask_for_review(thread);
    thread->has_postponed = false;
}

static noreturn void resume(struct thread *thread, u64 address)
{
    prepare_to_resume(thread);
    switch_to_program(address);
}

static u64 translation(struct thread *thread, bool indirect)
{
    if (thread->context.pc - ORIGINAL < USER_SPACE_END)
        go_to_original(thread);
    u64 address = ask(thread, REQUEST_TRANSLATE, thread->context.pc, indirect, thread->is_bare)[0];
    if (address)
        return address;
    thread->jumped_to_no_code = true; /* so let the processor raise the fault */
    return thread->context.pc;
}

/* Goes on at the context's pc, as an indirect branch would. */
noreturn void dispatch(struct thread *thread)
{
    const u64 *table = (u64 *)(ARENA + (thread->is_bare ? BARE_TABLE_OFFSET : TABLE_OFFSET));
    if (thread->is_bare && !LOAD(HEADER->has_bare_code))
        resume(thread, translation(thread, true));
    thread->context.target = thread->context.pc;
    resume(thread, table[thread->context.pc % TABLE_ENTRIES]);
}

static void flush(struct thread *thread)
{
    if (!thread->is_bare) {
        publish(thread);
        keep_pace(thread);
    }
    release_signals(thread);
    review(thread);
    if (!thread->is_bare)
        consider_flush(thread);
}

/* Returns where to resume. A real return keeps the processor's predictions of bare code's right. */
u64 pass_gate(struct thread *thread, const struct gate *gate)
{
    thread->context.pc = gate->pc;
    if (thread->is_bare) {
        thread->context.cursor = thread->parked_cursor;
        take_shortcuts(thread, gate->reason == REASON_ALLOCATOR_ENTRY ||
                                   gate->reason == REASON_BARE_RETURN);
    } else {
        report_work(thread);
    }
    rearm_signal_stack(thread);
    switch ((enum reason)gate->reason) {
    case REASON_FLUSH:
        flush(thread);
        break;
    case REASON_LOOKUP:
        thread->context.pc = thread->context.target;
        resume(thread, translation(thread, true));
    case REASON_STALE:
        ask(thread, REQUEST_FORGET, gate->pc, gate->argument, 0);
        /* fall through */
    case REASON_LINK:
        resume(thread, translation(thread, false));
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
    case REASON_SCOPE_ENTRY:
        scope_entered(thread);
        break;
    case REASON_REPLACED_ENTRY:
        replaced_function_entered(thread, gate->argument);
        break;
    case REASON_CATCH_ENTRY:
        enclosing_watch(thread);
        check_scope(thread);
        break;
    case REASON_BARE_RETURN:
        thread->context.pc = thread->context.target;
        /* fall through */
    case REASON_WATCHED_RETURN:
        watched_return(thread);
        break;
    case REASON_DEADLINE:
        reach_deadline(thread, thread->context.target);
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
    prepare_to_resume(thread);
    return (u64)gate + gate->resume;
}
