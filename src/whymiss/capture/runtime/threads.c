/* The birth and end of threads and child processes. */
#include <asm/prctl.h>
#include <linux/mman.h>
#include <linux/sched.h>

#include "runtime.h"

#define WORTH_REPORTING (1 << 18) /* cycles; whymiss takes microseconds over each record */

static uint32_t claims[MAX_THREADS];
static bool mapped[MAX_THREADS];
static struct action shared_actions[SIGNAL_COUNT + 1];

static u64 slot_of(const struct thread *thread) { return thread->claim - claims; }

static struct thread *thread_in(u64 slot) { return (void *)(PRIVATE_AREA + slot * SLOT_SIZE); }

static bool map_slot(struct thread *thread)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_NORESERVE;
    u64 size = HEADER->is_fast ? SLOT_SIZE : sizeof *thread;
    if (failed(SYS(mmap, thread, size, PROT_READ | PROT_WRITE, flags)))
        return false;
    if (HEADER->is_fast) /* a forked child counts afresh */
        SYS(madvise, (u64)thread + COUNTERS_OFFSET, SLOT_SIZE - COUNTERS_OFFSET, MADV_WIPEONFORK);
    return true;
}

/* Null if there is no room for another thread. */
struct thread *claim_thread(void)
{
    u64 slot = 0;
    while (__atomic_exchange_n(&claims[slot], 1, __ATOMIC_SEQ_CST))
        if (++slot == MAX_THREADS)
            return 0;
    struct thread *thread = thread_in(slot);
    if (!mapped[slot] && !map_slot(thread)) {
        STORE(claims[slot], 0);
        return 0;
    }
    mapped[slot] = true;
    memset(thread, 0, offsetof(struct thread, watches));
    thread->claim = &claims[slot];
    thread->actions = shared_actions;
    thread->context.self = (u64)thread;
    thread->context.enter = (u64)enter_runtime;
    thread->context.stack = (u64)thread->stack + sizeof thread->stack;
    show_innermost(thread);
    return thread;
}

/* The first comes after null, and null after the last. */
struct thread *next_thread(const struct thread *previous)
{
    u64 slot = previous ? ((u64)previous - PRIVATE_AREA) / SLOT_SIZE + 1 : 0;
    for (; slot < MAX_THREADS; slot++)
        if (LOAD(claims[slot]) && mapped[slot])
            return thread_in(slot);
    return 0;
}

struct thread *thread_with_id(uint32_t id)
{
    struct thread *thread = 0;
    while ((thread = next_thread(thread)) && thread->id != id)
        continue;
    return thread;
}

void enter_thread(struct thread *thread) { SYS(arch_prctl, ARCH_SET_GS, thread); }

u64 thread_pointer(void)
{
    u64 base = 0;
    SYS(arch_prctl, ARCH_GET_FS, &base);
    return base;
}

void announce_thread(struct thread *thread)
{
    open_channel(thread, slot_of(thread));
    open_chunk(thread);
    emit(thread, KIND_CONTROL, CONTROL_START, thread->context.registers[RSP]);
    emit_argument(thread, thread_pointer());
    emit_argument(thread, thread->creator);
    thread->channel->thread_id = thread->id = SYS(gettid);
    thread->is_away = true;
    publish(thread);
    if (thread->creator)
        arrive();
}

void report_work(struct thread *thread)
{
    if (thread->context.computed >= WORTH_REPORTING) {
        emit(thread, KIND_CONTROL, CONTROL_WORK, thread->context.computed);
        thread->context.computed = 0;
    }
}

noreturn void begin_child(struct thread *thread)
{
    enter_thread(thread);
    if (thread->borrows_channel)
        open_chunk(thread);
    else
        announce_thread(thread);
    set_signal_mask(thread->next_mask);
    dispatch(thread);
}

noreturn void end_thread(struct thread *thread, long status)
{
    uint32_t unclaimed; /* the slot of a vfork child is given back by its parent */
    block_signals(thread);
    leave_scope(thread);
    for (struct thread *other = 0; (other = next_thread(other));)
        if (other->leader == thread)
            other->leader = 0;
    check_in(thread, NEWS_COUNTS);
    take_turn(thread); /* for a thread that joins this one goes on from the present time */
    if (!thread->borrows_channel)
        emit(thread, KIND_CONTROL, CONTROL_END, 0);
    publish(thread);
    ring_doorbell();
    exit_thread(status, thread->borrows_channel ? &unclaimed : thread->claim);
}

static void become_child(struct thread *thread, u64 stack)
{
    finish_system_call(thread, 0);
    if (stack)
        thread->context.registers[RSP] = stack;
}

static long clone_sharing_memory(struct thread *parent, struct system_call *call, u64 mask)
{
    u64 flags = call->arguments[0];
    struct thread *child = claim_thread();
    if (!child)
        return -EAGAIN;
    memcpy(child->context.registers, parent->context.registers, sizeof child->context.registers);
    child->context.pc = parent->context.pc;
    child->context.flags = parent->context.flags;
    child->next_mask = mask;
    become_child(child, call->arguments[1]);
    if (flags & CLONE_SIGHAND)
        child->actions = parent->actions;
    else
        child->actions = memcpy(child->own_actions, parent->actions, sizeof child->own_actions);
    if (flags & CLONE_VFORK) {
        child->borrows_channel = true;
        child->channel = parent->channel;
        child->ring = parent->ring;
    } else {
        consider_new_thread(parent);
        has_threads = true;
        take_turn(parent);
        expect_arrivals(1);
        child->creator = 1 + ring_number(parent);
    }
    inherit_scope(child, parent);
    memcpy(child->affinity, parent->affinity, sizeof child->affinity);

    call->arguments[1] = child->context.stack;
    long result = clone_onto(call, child);
    if (failed(result) && child->creator)
        arrive();
    if (failed(result) || flags & CLONE_VFORK)
        STORE(*child->claim, 0);
    else
        child->id = result; /* it may not have run yet when its affinity is set */
    open_chunk(parent);
    if (flags & CLONE_VFORK && has_threads)
        rejoin(parent);
    return result;
}

/* The stack holds original addresses, so a child that whymiss cannot take can simply go on. */
static noreturn void run_natively(struct thread *thread, u64 mask)
{
    restore_native_actions(thread);
    set_signal_mask(mask);
    thread->context.cursor = thread->context.registers[R10];
    switch_to_program(thread->context.pc);
}

static long clone_with_copy(struct thread *thread, struct system_call *call, u64 mask)
{
    take_turn(thread);
    u64 token = ask(thread, REQUEST_FORK, 0, 0, 0)[0], stack = call->arguments[1];
    call->arguments[1] = 0;
    long result = perform(call);
    if (result)
        return result;

    become_child(thread, stack);
    memset(claims, 0, sizeof claims);
    *thread->claim = 1;
    has_threads = thread->borrows_channel = false;
    thread->creator = thread->known_cpu = thread->last_stride_end = 0;
    measured_scopes = thread->scope.is_watched;
    clear_backlog();
    if (!join_session(token))
        run_natively(thread, mask);
    announce_thread(thread);
    set_signal_mask(mask);
    dispatch(thread);
}

/* Signals stay blocked until the child has a state of its own for the catcher to use. */
long clone_task(struct thread *thread, struct system_call *call)
{
    u64 flags = call->arguments[0], mask = block_signals(thread);
    long result = (flags & CLONE_VM ? clone_sharing_memory : clone_with_copy)(thread, call, mask);
    if (!failed(result) && !(flags & CLONE_THREAD))
        ask(thread, REQUEST_CHILD, result, 0, 0);
    set_signal_mask(mask);
    return result;
}
