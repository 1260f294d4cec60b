/* The allocations of bare code. Its threads keep no order of their own, so they share one list,
 * which any of them hands over through its ring. */
#include "runtime.h"

#define ALLOCATION_FRAMES 64
#define LONGEST_ENTRY (2 * ALLOCATION_FRAMES + 3)

static struct {
    uint32_t is_locked;
    u64 count;
    struct channel *last_channel; /* where the list went last time */
    u64 last_head;
    u64 frame_count;
    struct frame frames[ALLOCATION_FRAMES]; /* of the last allocation, outermost first */
    struct record records[2048];
} backlog;

/* Whoever holds it may be waiting for the simulator, so that must not wait for this thread. */
static void lock(struct thread *thread)
{
    go_away(thread);
    while (has_threads && __atomic_exchange_n(&backlog.is_locked, 1, __ATOMIC_ACQUIRE))
        SYS(sched_yield);
}

static void unlock(void) { STORE(backlog.is_locked, 0); }

static void hand_over(struct thread *thread)
{
    const struct channel *last = backlog.last_channel;
    if (last && last != thread->channel)
        wait_for_other_tail(last, backlog.last_head);
    if (!backlog.count)
        return;
    u64 size = backlog.count * sizeof(struct record);
    publish(thread);
    memcpy((void *)thread->context.cursor, backlog.records, size);
    thread->context.cursor += size;
    publish(thread);
    backlog.last_channel = thread->channel;
    backlog.last_head = thread->channel->head;
    backlog.count = backlog.frame_count = 0;
}

bool has_backlog(void) { return LOAD(backlog.count); }

void flush_backlog(struct thread *thread)
{
    lock(thread);
    hand_over(thread);
    unlock();
}

/* For a forked child, which has neither its parent's rings nor the thread that held the lock. */
void clear_backlog(void) { memset(&backlog, 0, offsetof(typeof(backlog), frames)); }

static void add(struct record record) { backlog.records[backlog.count++] = record; }

/* A measured thread might be given the block at any moment. */
static void end_entry(struct thread *thread)
{
    if (backlog.count + LONGEST_ENTRY > COUNT(backlog.records) || LOAD(measured_scopes))
        hand_over(thread);
    unlock();
}

static bool is_same(struct frame one, struct frame other)
{
    return one.sp == other.sp && one.site == other.site && one.function == other.function;
}

/* Only from the innermost call that the last allocation shares, which ends all that it made. */
static void add_frames(const struct thread *thread)
{
    u64 count = thread->frame_count, shared = 0;
    const struct frame *outermost = &thread->frames[count - 1];
    while (shared < count && shared < backlog.frame_count &&
           is_same(backlog.frames[shared], *(outermost - shared)))
        shared++;
    if (shared == count && count == backlog.frame_count)
        return;
    if (!shared)
        add(detail_record(DETAIL_NO_FRAMES, 0, 0));
    struct record *end = backlog.records + backlog.count;
    for (u64 index = shared - !!shared; index < count; index++)
        end = write_frame_records(end, backlog.frames[index] = *(outermost - index));
    backlog.count = end - backlog.records;
    backlog.frame_count = count;
}

void log_allocation(struct thread *thread, uint32_t source, u64 block, u64 size)
{
    unwind_return(thread, ALLOCATION_FRAMES);
    lock(thread);
    add_frames(thread);
    add(make_record(KIND_ALLOCATE, source, block));
    add(make_record(KIND_CONTROL, CONTROL_ARGUMENT, size));
    end_entry(thread);
}

void log_free(struct thread *thread, uint32_t detail, u64 block)
{
    lock(thread);
    add(make_record(KIND_FREE, detail, block));
    end_entry(thread);
}
