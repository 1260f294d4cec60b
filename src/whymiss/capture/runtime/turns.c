/* Keeps a process's threads in the order of their simulated clocks.
 *
 * Threads run ahead of the simulator freely, except where the order decides what they go on to do:
 * there a thread waits until it has the lowest clock. A thread that may block says so first, or the
 * others would wait for it. */
#include <linux/futex.h>

#include "runtime.h"

/* A turn costs as much as simulating thousands of accesses. So the more turns a process has taken,
 * the more accesses a thread may be ahead by when it lets one pass. */
#define TURNS_PER_ACCESS_AHEAD 256
#define MOST_ACCESSES_AHEAD 4096
#define ACCESSES_PER_STRIDE 20000 /* one stride is made while the last is simulated */
#define BURST_STRIDE 200000       /* so that a burst ends soon after it is told to */

static u64 turns_taken;

void take_turn(struct thread *thread)
{
    if (thread->is_bare)
        flush_backlog(thread);
    publish(thread);
    u64 news = news_of_faults(thread);
    if (!has_threads && !news)
        return;
    turns_taken++;
    ask(thread, REQUEST_TURN, news, 0, 0);
    thread->turn_taken_at = accesses_made(thread);
}

void offer_turn(struct thread *thread)
{
    u64 ahead = accesses_made(thread) - thread->turn_taken_at;
    if (has_threads && !thread->is_bare &&
        (ahead >= turns_taken / TURNS_PER_ACCESS_AHEAD || ahead >= MOST_ACCESSES_AHEAD))
        take_turn(thread);
}

/* Nothing orders a plain store or a hand-made lock, except that no thread is ever far ahead. */
void keep_pace(struct thread *thread)
{
    u64 stride = has_threads ? ACCESSES_PER_STRIDE : HEADER->is_fast ? BURST_STRIDE : ~0ul;
    if (accesses_made(thread) - thread->stride_began_at < stride)
        return;
    wait_for_tail(thread->channel, thread->last_stride_end);
    thread->last_stride_end = thread->channel->head;
    thread->stride_began_at = accesses_made(thread);
}

void go_away(struct thread *thread)
{
    if (!has_threads || (thread->is_bare && thread->is_away))
        return;
    emit(thread, KIND_CONTROL, CONTROL_WAIT, 0);
    publish(thread);
    thread->is_away = true;
    ring_doorbell();
}

void rejoin(struct thread *thread)
{
    thread->is_away = true;
    emit(thread, KIND_CONTROL, CONTROL_RESUME, 0);
    publish(thread);
}

void come_back(struct thread *thread)
{
    STORE(thread->is_asleep, false);
    if (has_threads && !thread->is_bare)
        rejoin(thread);
}

/* Simulated time stands still while threads that were woken or started are on their way. */
void expect_arrivals(int count) { __atomic_add_fetch(&HEADER->arrivals, count, __ATOMIC_SEQ_CST); }

void arrive(void)
{
    expect_arrivals(-1);
    if (is_wanted(current_thread()) || LOAD(measured_scopes)) /* or else nobody is in a hurry */
        ring_doorbell();
}

void settle_arrival(struct thread *thread)
{
    if (thread->is_expected)
        arrive();
    thread->is_expected = false;
}

/* Some may arrive before the call says how many there are, so at first it expects too many. */
static long wake_others(const struct system_call *call)
{
    expect_arrivals(MAX_THREADS + 1);
    long woken = perform(call);
    expect_arrivals((failed(woken) ? 0 : woken) - MAX_THREADS);
    arrive();
    return woken;
}

long futex(struct thread *thread, const struct system_call *call)
{
    int operation = call->arguments[1] & FUTEX_CMD_MASK;
    long result;
    if (has_threads && (operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET)) {
        if (!thread->is_bare)
            take_turn(thread);
        result = call->arguments[1] & FUTEX_PRIVATE_FLAG ? wake_others(call) : perform(call);
    } else {
        result = pass_through(thread, call);
    }
    offer_turn(thread); /* so that the waker and the woken go on one at a time */
    return result;
}

void futex_returned(struct thread *thread, int flags, long result)
{
    int operation = flags & FUTEX_CMD_MASK;
    bool was_woken = !result && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET);
    thread->is_expected |= has_threads && was_woken && flags & FUTEX_PRIVATE_FLAG;
    if (thread->is_bare && is_wanted(thread)) /* it arrives when it has switched */
        ask_for_review(thread);
    else
        settle_arrival(thread);
}
