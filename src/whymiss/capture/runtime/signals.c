/* Runs the program's signal handlers translated, and shows them the context that they expect.
 *
 * The kernel only ever calls the catcher. At a safe point, where the context holds all of the
 * program's registers, the catcher rewrites the kernel's frame and dispatches to the handler. A
 * fault in translated code is first turned into such a point. Anywhere else it queues the signal
 * again, blocks it and zeroes the limit, and the next block's flush releases it. */
#include <stddef.h> /* first, as in runtime.h */

#include <asm/sigcontext.h>
#include <asm/siginfo.h>
#include <asm/signal.h>
#include <asm/ucontext.h>
#include <linux/signal.h>

#include "late_calls.h"
#include "runtime.h"

#define BIT(signal) (1ul << ((signal) - 1))
#define FAULTS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL) | BIT(SIGTRAP))
#define DEFAULT ((u64)SIG_DFL)
#define IGNORE ((u64)SIG_IGN)
#define FLAGS_CLEARED_FOR_HANDLER 0x10500 /* resume, direction and trap */

/* Where struct sigcontext keeps each register, in encoding order. */
static const char FRAME_INDEX[16] = {13, 14, 12, 11, 15, 10, 9, 8, 0, 1, 2, 3, 4, 5, 6, 7};

static void catcher(int signal, siginfo_t *info, struct ucontext *frame);

static u64 *in_frame(struct ucontext *frame, int number)
{
    return (u64 *)&frame->uc_mcontext + FRAME_INDEX[number];
}

static void write_frame(struct ucontext *frame, const struct context *context)
{
    for (int number = 0; number < 16; number++)
        *in_frame(frame, number) = context->registers[number];
    frame->uc_mcontext.rip = context->pc;
    frame->uc_mcontext.eflags = context->flags;
}

static void read_frame(struct ucontext *frame, struct context *context, u64 spilled)
{
    for (int number = 0; number < 16; number++)
        if (!(spilled >> number & 1))
            context->registers[number] = *in_frame(frame, number);
    context->pc = frame->uc_mcontext.rip;
    context->flags = frame->uc_mcontext.eflags;
}

void set_signal_mask(u64 mask) { SYS(rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask); }

/* Returns the program's own mask. Deferred signals stay pending, and come again once it is set. */
u64 block_signals(struct thread *thread)
{
    u64 all = ~0ul, mask = 0;
    SYS(rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
    mask &= ~thread->context.deferred;
    thread->context.deferred = 0;
    return mask;
}

/* Does not return if a handler runs. */
void release_signals(struct thread *thread)
{
    if (LOAD(thread->context.deferred))
        release_on_program_stack();
}

static long tell_kernel(int signal, const struct action *action, struct action *previous)
{
    return SYS(rt_sigaction, signal, action, previous, sizeof action->mask);
}

/* Fatal faults are caught too, so that the last records before a crash are kept. */
static long install(int signal, const struct action *action)
{
    if (action->handler == IGNORE || (action->handler == DEFAULT && !(BIT(signal) & FAULTS)))
        return tell_kernel(signal, action, 0);
    u64 flags = (action->flags | SA_SIGINFO | SA_RESTORER) & ~SA_RESETHAND;
    return tell_kernel(signal, &(struct action){(u64)catcher, flags, (u64)catcher_restorer, ~0ul},
                       0);
}

static long current_action(struct thread *thread, int signal, struct action *action)
{
    long result = tell_kernel(signal, 0, action);
    if (!result && action->handler == (u64)catcher)
        *action = thread->actions[signal];
    return result;
}

void catch_faults(struct thread *thread)
{
    for (int signal = 1; signal <= SIGNAL_COUNT; signal++)
        if (BIT(signal) & FAULTS && !tell_kernel(signal, 0, &thread->actions[signal]))
            install(signal, &thread->actions[signal]);
}

void restore_native_actions(struct thread *thread)
{
    struct action action;
    for (int signal = 1; signal <= SIGNAL_COUNT; signal++)
        if (!current_action(thread, signal, &action))
            tell_kernel(signal, &action, 0);
}

long set_action(struct thread *thread, const struct system_call *call)
{
    int signal = call->arguments[0];
    const struct action *wanted = (void *)call->arguments[1];
    struct action previous, *reported = (void *)call->arguments[2];
    if (call->arguments[3] != sizeof previous.mask)
        return -EINVAL;
    if (!is_readable(wanted) || !is_readable(reported))
        return -EFAULT;
    long result = current_action(thread, signal, &previous);
    if (!result && wanted) {
        thread->actions[signal] = *wanted;
        thread->actions[signal].mask &= ~(BIT(SIGKILL) | BIT(SIGSTOP));
        result = install(signal, &thread->actions[signal]);
    }
    if (!result && reported)
        *reported = previous;
    return result;
}

/* It may be the end of this process, as in abort(), and what bare code has counted dies with it. */
void prepare_to_send(struct thread *thread, int signal)
{
    if (0 < signal && signal <= SIGNAL_COUNT && thread->actions[signal].handler == DEFAULT)
        check_in(thread, NEWS_ALL_COUNTS);
}

static bool is_on(const stack_t *stack, u64 address)
{
    return address - (u64)stack->ss_sp < stack->ss_size;
}

/* While a handler runs on the alternate stack, that stack is disarmed. Otherwise a signal that
 * found the thread on the runtime's stack would have its frame built over the handler's. */
static void disarm_signal_stack(struct thread *thread, const struct ucontext *frame)
{
    if (is_on(&frame->uc_stack, (u64)frame) && !(frame->uc_stack.ss_flags & SS_AUTODISARM)) {
        thread->disarmed_stack = frame->uc_stack;
        thread->disarmed_stack.ss_flags = 0;
        SYS(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, 0);
    }
}

void rearm_signal_stack(struct thread *thread)
{
    stack_t *stack = &thread->disarmed_stack;
    if (stack->ss_size && !is_on(stack, thread->context.registers[RSP])) {
        SYS(sigaltstack, stack, 0);
        stack->ss_size = 0;
    }
}

long set_signal_stack(struct thread *thread, const struct system_call *call)
{
    stack_t *stack = &thread->disarmed_stack, *reported = (void *)call->arguments[1];
    if (!stack->ss_size)
        return pass_through(thread, call);
    if (call->arguments[0])
        return -EPERM;
    if (reported)
        *reported = (stack_t){stack->ss_sp, SS_ONSTACK, stack->ss_size};
    return 0;
}

static void queue_again(int signal, siginfo_t *info)
{
    long process = SYS(getpid), self = SYS(gettid);
    SYS(rt_tgsigqueueinfo, process, self, signal, info);
}

/* Some calls wait under a mask of their own, and the handler that ends the wait inherits it. */
static const u64 *temporary_mask(const u64 registers[16])
{
    switch (registers[RAX]) {
    case __NR_rt_sigsuspend:
        return (u64 *)registers[RDI];
    case __NR_ppoll:
        return (u64 *)registers[R10];
    case __NR_pselect6:
        return registers[R9] ? *(u64 **)registers[R9] : 0;
    case __NR_epoll_pwait:
    case __NR_epoll_pwait2:
        return (u64 *)registers[R8];
    }
    return 0;
}

static void recover_from_fault(struct thread *thread, int signal, siginfo_t *info,
                               struct ucontext *frame)
{
    bool is_trap = signal == SIGTRAP; /* reported after its instruction */
    u64 address = frame->uc_mcontext.rip;
    const u64 *answer = ask(thread, REQUEST_RECOVER, address - is_trap, 0, 0);
    u64 spilled = answer[2];
    if (thread->is_bare)
        thread->context.cursor = thread->parked_cursor;
    else if (spilled >> R10 & 1)
        thread->context.cursor = *in_frame(frame, R10);
    if (answer[3]) /* a loop counts each iteration's accesses at its start */
        ((struct record *)thread->context.cursor)[-1].value -= answer[3];
    read_frame(frame, &thread->context, spilled);
    thread->context.pc = answer[is_trap];
    if (info->si_addr == (void *)address)
        info->si_addr = (void *)thread->context.pc;
}

static void begin_handler(struct thread *thread)
{
    disarm_signal_stack(thread, (void *)thread->context.registers[RDX]);
    come_back(thread); /* the signal may have ended a wait */
    set_signal_mask(thread->next_mask);
    dispatch(thread);
}

static noreturn void call_handler(struct thread *thread, int signal, siginfo_t *info,
                                  struct ucontext *frame, u64 mask)
{
    struct context *context = &thread->context;
    struct action *action = &thread->actions[signal];
    u64 *return_address = (u64 *)frame - 1;
    *return_address = action->restorer;
    context->pc = action->handler;
    context->flags &= ~FLAGS_CLEARED_FOR_HANDLER;
    context->registers[RSP] = (u64)return_address;
    context->registers[RAX] = 0;
    context->registers[RDI] = signal;
    context->registers[RSI] = (u64)info;
    context->registers[RDX] = (u64)frame;
    thread->next_mask = mask | action->mask | (action->flags & SA_NODEFER ? 0 : BIT(signal));
    if (action->flags & SA_RESETHAND) {
        action->handler = DEFAULT;
        install(signal, action);
    }
    on_runtime_stack(begin_handler);
}

/* The signal strikes again as the catcher returns. */
static void take_default_action(int signal, siginfo_t *info)
{
    tell_kernel(signal, &(struct action){DEFAULT}, 0);
    queue_again(signal, info);
}

/* In the window a system call has not begun, or the kernel has rewound it to restart. */
static bool is_safe_point(const char *address)
{
    return address == signals_released || address == after_sigreturn ||
           (call_window <= address && address <= call_instruction);
}

static void defer(struct context *context, int signal, siginfo_t *info, struct ucontext *frame)
{
    queue_again(signal, info);
    frame->uc_sigmask |= BIT(signal);
    context->deferred |= BIT(signal);
    context->limit = context->poll = 0;
}

static void catcher(int signal, siginfo_t *info, struct ucontext *frame)
{
    struct thread *thread = current_thread();
    struct context *context = &thread->context;
    const char *address = (char *)frame->uc_mcontext.rip;
    bool is_fault = BIT(signal) & FAULTS && info->si_code > 0;
    u64 handler = thread->actions[signal].handler;
    const u64 *mask = 0;

    if (handler == IGNORE) /* set by another thread just now */
        return;
    if (handler == DEFAULT && !is_fault)
        return take_default_action(signal, info);
    if (is_fault && thread->jumped_to_no_code) {
        thread->jumped_to_no_code = false;
    } else if (is_fault && (u64)address - ARENA < ARENA_SIZE) {
        recover_from_fault(thread, signal, info, frame);
    } else if (is_fault) { /* the program gave the runtime a bad pointer */
        return take_default_action(signal, info);
    } else if (address == call_returned) {
        long result = *in_frame(frame, RAX);
        mask = result == -EINTR ? temporary_mask(context->registers) : 0;
        passed_through(thread, result);
        finish_system_call(thread, result);
    } else if (!is_safe_point(address)) {
        return defer(context, signal, info, frame);
    }

    write_frame(frame, context);
    frame->uc_sigmask &= ~context->deferred;
    context->deferred = 0;
    if (handler != DEFAULT)
        call_handler(thread, signal, info, frame, mask ? *mask : frame->uc_sigmask);
    publish(thread);
    check_in(thread, NEWS_ALL_COUNTS);
    pause_for_names(thread);
    take_default_action(signal, info);
}

/* The kernel restores the vector registers, the mask and the alternate stack, and the runtime the
 * rest. A signal that is waiting comes at once: to queue it again would put it behind later ones. */
noreturn void return_from_handler(struct thread *thread)
{
    struct ucontext *frame = (void *)thread->context.registers[RSP];
    block_signals(thread);
    read_frame(frame, &thread->context, 0);
    frame->uc_mcontext.rip = (u64)after_sigreturn;
    sigreturn_from(frame);
}
