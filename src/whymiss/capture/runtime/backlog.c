/* The allocations of bare code. Its threads keep no order of their own, so they share one list,
 * which any of them hands over through its ring.
 *
 * Most blocks are freed before that. Nothing measured has touched those, so they are struck out.
 * A run that is to be estimated as a whole is told their number, and their bytes at the peak. */
#include "runtime.h"

#define FEWEST_ENTRIES 1024 /* that are worth a search for pairs */
#define MOST_ENTRIES 49152
#define MOST_SERIALS (1 << 23) /* a detail must have room for the number */
#define PLACES (1 << 18)
#define BLOCK_ALIGNMENT 16

struct entry {
    u64 block; /* 0 once struck out */
    u64 size;
    struct stack *stack; /* null for a free */
    bool is_pool;
    uint32_t serial; /* from 1, if it has been tallied */
};

static struct {
    struct entry entries[MOST_ENTRIES];
    uint16_t places[PLACES]; /* a guess at each block's entry */
} *const list = (void *)(ARENA + BACKLOG_OFFSET);

_Static_assert(BACKLOG_OFFSET + sizeof *list <= STACKS_OFFSET, "it would overlap the stacks");

static struct {
    uint32_t is_locked;
    bool has_pools;               /* whose parts end only when whymiss sees them freed */
    uint32_t serials;
    u64 count, survivors;         /* the latter, of the last search */
    struct channel *last_channel; /* where the list went last time */
    u64 last_head;
} backlog;

/* Whoever holds it may be waiting for the simulator, so that must not wait for this thread. */
static void lock(struct thread *thread)
{
    if (!has_threads)
        return;
    go_away(thread);
    while (__atomic_exchange_n(&backlog.is_locked, 1, __ATOMIC_ACQUIRE))
        SYS(sched_yield);
}

static void unlock(void) { STORE(backlog.is_locked, 0); }

static void tally_allocation(struct entry *allocation)
{
    struct tally *tally = &allocation->stack->tally;
    allocation->serial = ++backlog.serials;
    tally->bytes += allocation->size;
    if (tally->bytes > tally->most_bytes || !tally->peak) {
        tally->most_bytes = tally->bytes;
        tally->peak = allocation->serial;
        tally->struck_bytes = 0;
    }
}

/* Says whether the block may be struck out. The peak's stays, to mark the place for the tally. */
static bool tally_free(const struct entry *allocation)
{
    struct tally *tally = &allocation->stack->tally;
    tally->bytes -= allocation->size;
    if (allocation->serial == tally->peak)
        return false;
    tally->struck_out++;
    tally->struck_bytes += allocation->serial < tally->peak ? allocation->size : 0;
    return true;
}

/* Many at a time, so that the cache misses overlap. */
static void strike_out_pairs(void)
{
    struct entry *entries = list->entries;
    u64 count = backlog.count, first_new = backlog.survivors, kept = 0;
    bool tallies = HEADER->is_fast;
    backlog.survivors = count;
    if (backlog.has_pools)
        return;
    for (u64 index = 0; index < count; index++) {
        u64 block = entries[index].block;
        uint16_t *place = &list->places[block / BLOCK_ALIGNMENT % PLACES];
        if (entries[index].stack) {
            *place = index;
            if (tallies && index >= first_new)
                tally_allocation(&entries[index]);
        } else if (index >= first_new && *place < index) {
            struct entry *guess = &entries[*place];
            if (guess->block == block && guess->stack && (!tallies || tally_free(guess)))
                guess->block = entries[index].block = 0;
        }
    }
    for (u64 index = 0; index < count; index++) {
        entries[kept] = entries[index];
        kept += entries[index].block != 0;
    }
    backlog.count = backlog.survivors = kept;
}

static bool is_same(struct frame one, struct frame other)
{
    return one.sp == other.sp && one.site == other.site && one.function == other.function;
}

/* Only from the innermost call that the last stack shares, which ends all that it made. */
static void emit_stack(struct thread *thread, const struct stack *stack, const struct stack *last)
{
    u64 shared = 0;
    while (last && shared < stack->count && shared < last->count &&
           is_same(last->frames[shared], stack->frames[shared]))
        shared++;
    if (!shared)
        emit_detail(thread, DETAIL_NO_FRAMES, 0, 0);
    for (u64 index = shared - !!shared; index < stack->count; index++)
        emit_frame(thread, stack->frames[index]);
}

static void emit_entries(struct thread *thread)
{
    const struct stack *last = 0;
    publish(thread);
    u64 chunk = thread->context.cursor; /* the limit will not do, as others may zero it */
    for (u64 index = 0; index < backlog.count; index++) {
        const struct entry *entry = &list->entries[index];
        if (thread->context.cursor - chunk >= CHUNK_SIZE) {
            publish(thread);
            chunk = thread->context.cursor;
        }
        if (!entry->stack) {
            emit_free(thread, entry->is_pool, entry->block);
            continue;
        }
        if (entry->stack != last)
            emit_stack(thread, entry->stack, last);
        last = entry->stack;
        emit_allocation(thread, entry->is_pool, entry->block, entry->size);
        const struct tally *tally = &entry->stack->tally;
        if (tally->struck_out && entry->serial == tally->peak)
            emit_detail(thread, DETAIL_BRIEF_BLOCKS, tally->struck_out, tally->struck_bytes);
    }
    publish(thread);
}

static void hand_over(struct thread *thread)
{
    const struct channel *last = backlog.last_channel;
    if (last && last != thread->channel)
        wait_for_other_tail(last, backlog.last_head);
    strike_out_pairs();
    if (backlog.count) {
        emit_entries(thread);
        backlog.last_channel = thread->channel;
        backlog.last_head = thread->channel->head;
        backlog.count = backlog.survivors = 0;
    }
    backlog.serials = 0;
    forget_stacks(); /* this comes before any change of mappings, which may outdate them */
}

bool has_backlog(void) { return LOAD(backlog.count); }

void flush_backlog(struct thread *thread)
{
    lock(thread);
    hand_over(thread);
    unlock();
}

/* For a forked child, which has neither its parent's arena nor the thread that held the lock. */
void clear_backlog(void)
{
    memset(&backlog, 0, sizeof backlog);
    forget_stacks();
}

/* With any scope measured, a measured thread might be given the block at any moment. */
static void add_and_unlock(struct thread *thread, struct entry entry)
{
    backlog.has_pools |= entry.is_pool;
    list->entries[backlog.count++] = entry;
    bool is_due = !has_room_for_stack() || LOAD(measured_scopes);
    if (backlog.count >= 2 * backlog.survivors + FEWEST_ENTRIES) {
        strike_out_pairs();
        is_due |= 2 * backlog.survivors + FEWEST_ENTRIES > MOST_ENTRIES;
        is_due |= backlog.serials >= MOST_SERIALS;
    }
    if (is_due)
        hand_over(thread);
    unlock();
}

void log_allocation(struct thread *thread, bool is_pool, u64 block, u64 size)
{
    lock(thread);
    struct stack *stack = recognise_stack(thread);
    if (!stack) {
        unlock(); /* unwinding may have to ask whymiss */
        unwind_return(thread, ALLOCATION_FRAMES);
        lock(thread);
        stack = remember_stack(thread);
    }
    add_and_unlock(thread, (struct entry){block, size, stack, is_pool});
}

void log_free(struct thread *thread, bool is_pool, u64 block)
{
    lock(thread);
    add_and_unlock(thread, (struct entry){.block = block, .is_pool = is_pool});
}
