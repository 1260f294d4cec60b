/* Every system call of the program comes through here. */
#include <asm/prctl.h>
#include <asm/resource.h>
#include <linux/sched.h>

#include "late_calls.h"
#include "runtime.h"

/* Only its parent learns how a child ended. */
static void report_crash(struct thread *thread, long child, const int *status)
{
    const u64 crashes = 1 << SIGSEGV | 1 << SIGBUS | 1 << SIGFPE | 1 << SIGILL | 1 << SIGABRT;
    int signal = child > 0 && status ? *status & 0x7f : 0;
    if (signal < SIGNAL_COUNT && crashes >> signal & 1)
        ask(thread, REQUEST_CRASHED, child, signal, 0);
}

/* Also for the catcher, since a handler that runs as the call ends never returns to its caller. */
void passed_through(struct thread *thread, long result)
{
    const u64 *r = thread->context.registers;
    come_back(thread);
    report_buffers(thread, result);
    switch (r[RAX]) {
    case __NR_wait4:
        return report_crash(thread, result, (int *)r[RSI]);
    case __NR_futex:
        return futex_returned(thread, r[RSI], result);
    }
}

/* Whether a thread that went away is back before it is missed depends on the host's timing. So
 * the calls that threads make as they start, or to read the time, do not count as waits. */
static bool may_block(u64 number)
{
    switch (number) {
    case __NR_rt_sigprocmask:
    case __NR_set_robust_list:
    case __NR_set_tid_address:
    case __NR_getpid:
    case __NR_gettid:
    case __NR_clock_gettime:
    case __NR_gettimeofday:
    case __NR_getrusage:
    case __NR_times:
    case __NR_get_mempolicy:
    case __NR_prctl:
        return false;
    }
    return true;
}

/* Makes the call as the program would, so that it can block and be interrupted. */
long pass_through(struct thread *thread, const struct system_call *call)
{
    long result;
    if (may_block(call->number))
        go_away(thread);
    STORE(thread->is_asleep, true);
    while ((result = call_on_program_stack(call)) == NOT_STARTED)
        release_signals(thread);
    passed_through(thread, result);
    return result;
}

static long fork_with(struct thread *thread, u64 flags)
{
    return clone_task(thread, &(struct system_call){__NR_clone, {flags | SIGCHLD}});
}

/* A limit on address space is widened by what the runtime maps, and reported without it. */
static long change_limit(u64 process, int resource, const u64 *wanted, u64 *previous)
{
    const u64 ours = ARENA_SIZE + 64 * MIB, huge = 1ul << 62;
    if (resource != RLIMIT_AS || !is_readable(wanted))
        return SYS(prlimit64, process, resource, wanted, previous);
    u64 widened[2];
    for (int i = 0; wanted && i < 2; i++)
        widened[i] = wanted[i] + (wanted[i] < huge ? ours : 0);
    long result = SYS(prlimit64, process, resource, wanted ? widened : 0, previous);
    for (int i = 0; !result && previous && i < 2; i++)
        previous[i] -= ours <= previous[i] && previous[i] < huge ? ours : 0;
    return result;
}

static long result_of(struct thread *thread, struct system_call *call)
{
    switch (call->number) {
    case __NR_mmap:
    case __NR_munmap:
    case __NR_mremap:
    case __NR_mprotect:
    case __NR_pkey_mprotect:
    case __NR_brk:
    case __NR_shmat:
        return change_mappings(thread, call);
    case __NR_rt_sigaction:
        return set_action(thread, call);
    case __NR_sigaltstack:
        return set_signal_stack(thread, call);
    case __NR_kill:
    case __NR_tkill:
    case __NR_tgkill:
        prepare_to_send(thread, call->arguments[call->number == __NR_tgkill ? 2 : 1]);
        break;
    case __NR_rt_sigreturn:
        return_from_handler(thread);
    case __NR_clone:
        return clone_task(thread, call);
    case __NR_fork:
        return fork_with(thread, 0);
    case __NR_vfork:
        return fork_with(thread, CLONE_VM | CLONE_VFORK);
    case __NR_clone3: /* its callers fall back on clone, as they must in most containers */
    case __NR_rseq:
        return -ENOSYS;
    case __NR_execve:
    case __NR_execveat:
        check_in(thread, NEWS_ALL_COUNTS);
        return execute(thread, call);
    case __NR_exit:
        end_thread(thread, call->arguments[0]);
    case __NR_exit_group:
        check_in(thread, NEWS_ALL_COUNTS);
        pause_for_names(thread);
        break;
    case __NR_arch_prctl:
        if (call->arguments[0] == ARCH_SET_GS) {
            ask(thread, REQUEST_GIVE_UP, thread->context.pc, 0, 0);
            die();
        }
        if (call->arguments[0] == ARCH_SET_FS)
            emit(thread, KIND_CONTROL, CONTROL_THREAD_POINTER, call->arguments[1]);
        break;
    case __NR_sched_getaffinity:
        return get_affinity(thread, call);
    case __NR_sched_setaffinity:
        return set_affinity(thread, call);
    case __NR_mbind:
    case __NR_set_mempolicy:
    case __NR_madvise:
        return place_pages(thread, call);
    case __NR_getrlimit:
        return change_limit(0, call->arguments[0], 0, (void *)call->arguments[1]);
    case __NR_setrlimit:
        return change_limit(0, call->arguments[0], (void *)call->arguments[1], 0);
    case __NR_prlimit64:
        return change_limit(call->arguments[0], call->arguments[1], (void *)call->arguments[2],
                            (void *)call->arguments[3]);
    case __NR_futex:
        return futex(thread, call);
    case __NR_poll:
        return (is_hint(call) ? take_hint : pass_through)(thread, call);
    case __NR_get_mempolicy:
        return get_policy(thread, call);
    case __NR_readlink:
        return read_link(thread, call, 0);
    case __NR_readlinkat:
        return read_link(thread, call, 1);
    case __NR_open:
    case __NR_access:
    case __NR_stat:
        return look_up_path(thread, call, 0);
    case __NR_openat:
    case __NR_faccessat:
    case __NR_faccessat2:
    case __NR_newfstatat:
    case __NR_statx:
        return look_up_path(thread, call, 1);
    }
    return pass_through(thread, call);
}

void finish_system_call(struct thread *thread, long result)
{
    struct context *context = &thread->context;
    context->pc += SYSCALL_SIZE;
    context->registers[RAX] = result;
    context->registers[RCX] = context->pc;
    context->registers[R11] = context->flags;
}

void system_call(struct thread *thread)
{
    const u64 *r = thread->context.registers;
    struct system_call call = {r[RAX], {r[RDI], r[RSI], r[RDX], r[R10], r[R8], r[R9]}};
    if (call.number == __NR_sched_yield) {
        probe_spin(thread);
        return finish_system_call(thread, perform(&call));
    }
    if (!thread->is_bare)
        publish(thread); /* the call may block, or be the process's last */
    finish_system_call(thread, result_of(thread, &call));
}
