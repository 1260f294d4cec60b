/* A thread's ring of records and its mailbox. */
#include <linux/futex.h>
#include <linux/time_types.h>

#include "runtime.h"

#define CHUNK_ROOM (CHUNK_SIZE + CHUNK_OVERRUN)
#define KEPT_BEHIND (2 * MAX_REPEATED * RECORD_SIZE) /* what a REPEAT may refer to */
#define ANSWER_SPINS 2000 /* most answers come sooner than a sleeping core can be woken */
#define TURN_SPINS 50
#define PATIENCE (200 * 1000 * 1000) /* nanoseconds */
#define NAP (50 * 1000)

bool has_threads;

void ring_doorbell(void)
{
    INCREMENT(DOORBELL->rings);
    if (LOAD(DOORBELL->asleep))
        SYS(futex, &DOORBELL->rings, FUTEX_WAKE, 1);
}

static void sleep_on(struct channel *channel, uint32_t wakeups_seen, long nanoseconds)
{
    /* The kernel clears a robust mutex's owner when that dies, however it dies. */
    if (!(LOAD(DOORBELL->lifeline[0]) & FUTEX_TID_MASK))
        die();
    struct __kernel_timespec patience = {.tv_nsec = nanoseconds};
    struct thread *thread = current_thread();
    STORE(thread->is_asleep, true);
    SYS(futex, &channel->wakeups, FUTEX_WAIT, wakeups_seen, &patience);
    STORE(thread->is_asleep, false);
}

void wait_for_tail(struct channel *channel, u64 wanted)
{
    for (;;) {
        uint32_t wakeups = LOAD(channel->wakeups);
        STORE(channel->wanted_tail, wanted);
        ring_doorbell();
        if (LOAD(channel->tail) >= wanted)
            return STORE(channel->wanted_tail, 0);
        sleep_on(channel, wakeups, PATIENCE);
    }
}

/* whymiss wakes only a ring's own thread. */
void wait_for_other_tail(const struct channel *other, u64 wanted)
{
    struct channel *own = current_thread()->channel;
    while (LOAD(other->tail) < wanted)
        sleep_on(own, LOAD(own->wakeups), NAP);
}

/* Once it has to wait, a thread waits for half the ring: waking it costs whymiss a system call. */
static void wait_for_room(struct channel *channel)
{
    if (channel->head + CHUNK_ROOM - LOAD(channel->tail) > RING_SIZE - KEPT_BEHIND)
        wait_for_tail(channel, channel->head - RING_SIZE / 2);
}

u64 accesses_made(const struct thread *thread)
{
    long room = thread->context.limit - thread->context.cursor;
    bool is_known = room > -(long)CHUNK_OVERRUN; /* a signal zeroes the limit */
    return thread->accesses + (CHUNK_SIZE - (is_known ? room : 0)) / RECORD_SIZE;
}

void open_channel(struct thread *thread, u64 slot)
{
    thread->channel = (struct channel *)(ARENA + CHANNELS_OFFSET) + slot;
    thread->ring = (char *)ARENA + RINGS_OFFSET + slot * RING_SIZE;
    thread->announced = thread->channel->head;
    uint32_t count = LOAD(HEADER->channel_count);
    while (count <= slot && !__atomic_compare_exchange_n(&HEADER->channel_count, &count, slot + 1,
                                                         false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        continue;
}

u64 ring_number(const struct thread *thread)
{
    return thread->channel - (struct channel *)(ARENA + CHANNELS_OFFSET);
}

void open_chunk(struct thread *thread)
{
    struct context *context = &thread->context;
    wait_for_room(thread->channel);
    context->cursor = (u64)thread->ring + thread->channel->head % RING_SIZE;
    STORE(context->limit, context->cursor + CHUNK_SIZE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (LOAD(context->deferred) || thread->must_alert)
        context->limit = 0;
    thread->spin.start = 0;
}

bool has_unpublished(const struct thread *thread)
{
    return thread->context.cursor != (u64)thread->ring + thread->channel->head % RING_SIZE;
}

void publish(struct thread *thread)
{
    struct channel *channel = thread->channel;
    thread->accesses = accesses_made(thread);
    thread->is_glimpsed &= thread->is_bare;
    u64 lap = channel->head / RING_SIZE, offset = thread->context.cursor - (u64)thread->ring;
    u64 head = lap * RING_SIZE + offset;
    if (offset + CHUNK_ROOM > RING_SIZE) {
        channel->lap_ends[lap % 2] = head;
        head = (lap + 1) * RING_SIZE;
    }
    STORE(channel->head, head);
    bool was_away = thread->is_away || (thread->is_bare && has_threads);
    if (was_away)
        STORE(HEADER->stirs[ring_number(thread)], 1);
    thread->is_away = false;
    if (was_away || head - thread->announced >= CHUNK_SIZE) {
        thread->announced = head;
        ring_doorbell();
    }
    open_chunk(thread);
}

void emit(struct thread *thread, enum kind kind, uint32_t operand, u64 value)
{
    *(struct record *)thread->context.cursor = (struct record){value, operand << KIND_BITS | kind};
    thread->context.cursor += sizeof(struct record);
}

/* As a count of words and then the words, the last padded with zeros. */
void emit_bytes(struct thread *thread, const void *bytes, u64 size)
{
    emit_argument(thread, (size + 7) / 8);
    for (u64 at = 0; at < size; at += 8) {
        u64 word = 0;
        memcpy(&word, (const char *)bytes + at, size - at < 8 ? size - at : 8);
        emit_argument(thread, word);
    }
}

const u64 *ask(struct thread *thread, enum request request, u64 a, u64 b, u64 c)
{
    struct channel *channel = thread->channel;
    channel->arguments[0] = a;
    channel->arguments[1] = b;
    channel->arguments[2] = c;
    STORE(channel->request, request);
    bool is_timed = request >= REQUEST_TURN; /* such an answer may be long in coming */
    STORE((is_timed ? HEADER->stirs : HEADER->calls)[ring_number(thread)], 1);
    ring_doorbell();
    for (int i = 0; i < (is_timed ? TURN_SPINS : ANSWER_SPINS) && LOAD(channel->request); i++)
        __builtin_ia32_pause();
    for (;;) {
        uint32_t wakeups = LOAD(channel->wakeups);
        if (!LOAD(channel->request))
            return channel->arguments;
        sleep_on(channel, wakeups, PATIENCE);
    }
}
