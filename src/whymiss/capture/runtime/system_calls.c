/* Every system call of the program comes through here. */
#include <asm/prctl.h>
#include <linux/sched.h>

#include "runtime.h"

/* Makes the call as the program would, so that it can block and be interrupted. */
long pass_through(struct thread *thread, const struct system_call *call)
{
    long result;
    go_away(thread);
    while ((result = call_on_program_stack(call)) == NOT_STARTED)
        release_signals(thread);
    come_back(thread);
    return result;
}

static long fork_with(struct thread *thread, u64 flags)
{
    return clone_task(thread, &(struct system_call){__NR_clone, {flags | SIGCHLD}});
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
        return change_mappings(thread, call);
    case __NR_rt_sigaction:
        return set_action(thread, call);
    case __NR_sigaltstack:
        return set_signal_stack(thread, call);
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
        return execute(thread, call);
    case __NR_exit:
        end_thread(thread, call->arguments[0]);
    case __NR_exit_group:
        pause_for_names(thread);
        break;
    case __NR_arch_prctl:
        if (call->arguments[0] == ARCH_SET_GS) {
            ask(thread, REQUEST_GIVE_UP, thread->context.pc, 0, 0);
            die();
        }
        break;
    case __NR_sched_getaffinity:
        return get_affinity(thread, call);
    case __NR_sched_setaffinity:
        return set_affinity(thread, call);
    case __NR_mbind:
    case __NR_set_mempolicy:
    case __NR_madvise:
        return place_pages(thread, call);
    case __NR_futex:
        return futex(thread, call);
    case __NR_open:
    case __NR_openat:
        return open_file(thread, call);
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
    publish(thread); /* the call may block, or be the process's last */
    finish_system_call(thread, result_of(thread, &call));
}
