/* Decides whether each thread is measured, and switches it between recording and bare code.
 *
 * Whoever changes what is wanted zeroes the threads' limit and poll words. Each thread then comes
 * to review() from the start of a block, where both translations keep the same state. */
#include <linux/time_types.h>

#include "runtime.h"

#define ALERT_NAPS 2000
#define MOST_POSTPONEMENTS 1000
#define NAP_NANOSECONDS 50000

static bool is_stopped; /* by the program */
static long calls_to_skip;
u64 measured_scopes;

static bool is_in_scope(const struct thread *thread)
{
    return thread->scope.call.sp && !thread->scope.is_skipped;
}

static bool follows_into_scope(const struct thread *thread)
{
    const struct thread *leader = thread->leader;
    return leader && leader->leads && (is_in_scope(leader) || follows_into_scope(leader));
}

bool is_wanted(const struct thread *thread)
{
    if (LOAD(is_stopped) || (LOAD(DOORBELL->is_held) && !thread->is_glimpsed))
        return false;
    return !HEADER->has_scopes || follows_into_scope(thread) ||
           (is_in_scope(thread) && thread->context.registers[RSP] <= thread->scope.call.sp);
}

void ask_for_review(struct thread *thread)
{
    STORE(thread->context.limit, 0);
    STORE(thread->context.poll, 0);
}

/* At its next review, when it has switched itself. */
static void plan_alert(struct thread *thread)
{
    thread->must_alert = true;
    ask_for_review(thread);
}

static bool has_yet_to_join(const struct thread *thread)
{
    return LOAD(thread->is_bare) && !LOAD(thread->is_asleep) && is_wanted(thread);
}

/* Waits for those that are running, or the host would decide at what time they join in. */
static void alert_others(struct thread *thread)
{
    if (!thread->is_bare)
        take_turn(thread);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    for (struct thread *other = 0; (other = next_thread(other));)
        if (is_wanted(other) == LOAD(other->is_bare))
            ask_for_review(other);
    int naps = 0;
    for (struct thread *other = 0; (other = next_thread(other));)
        while (other != thread && has_yet_to_join(other) && naps++ < ALERT_NAPS)
            SYS(nanosleep, &(struct __kernel_timespec){.tv_nsec = NAP_NANOSECONDS}, 0);
}

static struct call present_call(const struct thread *thread)
{
    u64 sp = thread->context.registers[RSP];
    return (struct call){sp, *(u64 *)sp};
}

/* Returns from bare code are not seen, nor longjmp, but the next call overwrites the address. */
static bool is_intact(const struct thread *thread, struct call call)
{
    bool is_near = call.sp - thread->context.registers[RSP] < PAGE_SIZE;
    return call.sp && (is_near || is_readable((void *)call.sp)) &&
           *(u64 *)call.sp == call.return_address;
}

static void unwatch_scope(struct thread *thread)
{
    if (thread->scope.is_watched)
        __atomic_sub_fetch(&measured_scopes, 1, __ATOMIC_SEQ_CST);
    thread->scope.is_watched = false;
}

void leave_scope(struct thread *thread)
{
    unwatch_scope(thread);
    thread->scope.call.sp = 0;
    if (thread->leads && !follows_into_scope(thread)) {
        thread->leads = false;
        plan_alert(thread);
    }
}

static void scope_returns(struct thread *thread)
{
    if (thread->scope.call.sp == thread->context.registers[RSP])
        leave_scope(thread);
}

static void watch_scope(struct thread *thread)
{
    if (!is_in_scope(thread) || thread->scope.is_watched)
        return;
    thread->scope.is_watched = true;
    INCREMENT(measured_scopes);
    add_watch(thread, thread->scope.call.sp, scope_returns, true);
}

void check_scope(struct thread *thread)
{
    if (thread->scope.call.sp && !is_intact(thread, thread->scope.call))
        leave_scope(thread);
}

/* A call that has ended may be intact still, in a part of a new frame that nothing has written. */
static void confirm_scope(struct thread *thread)
{
    u64 sp = thread->scope.call.sp, count = thread->frame_count;
    for (u64 index = 0; index < count; index++)
        if (thread->frames[index].sp >= sp)
            return thread->frames[index].sp == sp ? (void)0 : leave_scope(thread);
}

void scope_entered(struct thread *thread)
{
    struct call call = present_call(thread);
    check_scope(thread);
    /* At an equal stack pointer, recording code has come here again after the switch. */
    if (call.sp + thread->is_bare > thread->scope.call.sp) {
        bool is_outermost = !follows_into_scope(thread);
        leave_scope(thread);
        thread->scope.call = call;
        thread->scope.is_skipped =
            is_outermost && __atomic_fetch_sub(&calls_to_skip, 1, __ATOMIC_SEQ_CST) > 0;
        if (is_outermost) {
            INCREMENT(HEADER->scope_calls);
            if (is_wanted(thread))
                INCREMENT(HEADER->measured_calls);
        }
    }
    if (!thread->is_bare)
        watch_scope(thread);
    else if (is_wanted(thread))
        review(thread);
}

static void lead_if_in_scope(struct thread *thread)
{
    check_scope(thread);
    if (!thread->leads && (is_in_scope(thread) || follows_into_scope(thread))) {
        thread->leads = true;
        plan_alert(thread);
    }
}

void region_entered(struct thread *thread)
{
    thread->region = present_call(thread);
    lead_if_in_scope(thread);
}

void begin_process(struct thread *thread)
{
    HEADER->is_stopped = is_stopped = HEADER->starts_paused;
    calls_to_skip = HEADER->calls_to_skip;
    thread->is_bare = !is_wanted(thread);
}

/* Threads that OpenMP starts, or the chosen function, are measured along with their creator. */
void inherit_scope(struct thread *child, struct thread *parent)
{
    lead_if_in_scope(parent);
    if (child->borrows_channel)
        child->scope.call = is_in_scope(parent) ? parent->scope.call : (struct call){0};
    else if (parent->leads || is_intact(parent, parent->region))
        child->leader = parent;
    child->is_bare = !is_wanted(child);
}

void set_stopped(struct thread *thread, bool stopped)
{
    check_in(thread, NEWS_ALL_COUNTS);
    HEADER->is_stopped = stopped;
    bool was_stopped = __atomic_exchange_n(&is_stopped, stopped, __ATOMIC_SEQ_CST);
    if (stopped && !was_stopped)
        INCREMENT(HEADER->stops);
    if (!stopped && !HEADER->starts++ && !was_stopped)
        HEADER->started_needlessly = true;
    if (stopped != was_stopped)
        plan_alert(thread);
}

static void start_measuring(struct thread *thread)
{
    /* Handing over may wait for the simulator, so time must not stand still for this thread. */
    u64 news = news_of_faults(thread);
    if (!thread->is_expected || has_backlog() || news) {
        settle_arrival(thread);
        flush_backlog(thread);
        check_in(thread, news);
    }
    if (has_threads)
        rejoin(thread);
    STORE(thread->is_bare, false);
    settle_arrival(thread);
    if (thread->context.cursor >= thread->context.limit)
        publish(thread);
    emit_frames(thread);
    watch_scope(thread);
}

static void stop_measuring(struct thread *thread)
{
    unwatch_scope(thread);
    if (drop_recording_watches(thread) || has_threads)
        emit(thread, KIND_CONTROL, CONTROL_UNMEASURED, 0);
    publish(thread);
    /* Lest the backlog overtake its records. Glimpses are too many to wait for mere accesses. */
    if (has_threads && (thread->has_told_of_blocks || !HEADER->is_fast))
        wait_for_tail(thread->channel, thread->channel->head);
    thread->has_told_of_blocks = false;
    STORE(thread->is_bare, true);
}

/* A burst without the outer calls would split variables in two. So none begins in the loader's
 * lazy binding: the thread tries again after its next gate, a deadline's at the latest. */
static bool is_ready_to_measure(struct thread *thread)
{
    if (unwind(thread, MAX_FRAMES)) {
        thread->postponements = 0;
    } else if (HEADER->is_fast && thread->postponements++ < MOST_POSTPONEMENTS) {
        thread->has_postponed = true;
        return false;
    }
    confirm_scope(thread);
    return is_wanted(thread);
}

/* Does not return if it switches. The context's pc must be the start of a block. */
void review(struct thread *thread)
{
    STORE(thread->context.poll, ~0ul);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (LOAD(thread->context.deferred))
        thread->context.poll = 0;

    bool was_bare = thread->is_bare;
    check_scope(thread);
    if (was_bare && is_wanted(thread) && is_ready_to_measure(thread))
        start_measuring(thread);
    else if (!was_bare && !is_wanted(thread))
        stop_measuring(thread);
    settle_arrival(thread);
    if (thread->must_alert) {
        thread->must_alert = false;
        alert_others(thread);
    }
    if (thread->is_bare != was_bare)
        dispatch(thread);
}
