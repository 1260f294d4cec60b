/* What --fast needs of bare code: glimpses, and a stop before whymiss could miss something.
 *
 * whymiss hears of page faults from the kernel, out of order with the records. So a thread takes a
 * turn before the memory that they were in changes hands. */
#include <linux/resource.h>

#include "runtime.h"

#define LARGE_BLOCK (64 * KIB)
#define IDLE_PERIOD 1000000 /* executions before a thread asks again whether glimpses are wanted */

static u64 large_blocks[1024]; /* hashed by address; a collision only costs some pages their name */

static u64 *place_of(u64 block) { return &large_blocks[block * GOLDEN_RATIO >> 54]; }

static u64 mixed(u64 number)
{
    number *= GOLDEN_RATIO;
    return (number ^ number >> 32) * GOLDEN_RATIO >> 16;
}

/* NEWS_FAULTS if the process has had any since it last said so. */
u64 news_of_faults(const struct thread *thread)
{
    static long told;
    struct rusage usage;
    if (!HEADER->wants_faults || !thread->is_bare || SYS(getrusage, RUSAGE_SELF, &usage))
        return 0;
    long before = __atomic_exchange_n(&told, usage.ru_minflt, __ATOMIC_SEQ_CST);
    return before == usage.ru_minflt ? 0 : NEWS_FAULTS;
}

void check_in(struct thread *thread, u64 news)
{
    if (!HEADER->is_fast || !news)
        return;
    if (thread->is_bare)
        flush_backlog(thread);
    publish(thread);
    ask(thread, REQUEST_TURN, news | news_of_faults(thread), 0, 0);
}

/* Glimpses fall evenly among the executions, however slow or fast those are. */
void reach_deadline(struct thread *thread, uint32_t witness)
{
    u64 count = ((u64 *)((u64)thread + COUNTERS_OFFSET))[witness];
    u64 *deadline = (u64 *)((u64)thread + DEADLINES_OFFSET) + witness;
    u64 period = LOAD(HEADER->glimpse_period), chance = mixed(count + witness + (u64)thread);
    bool is_due = *deadline && period;
    *deadline = count + 1 + chance % (2 * (period ?: IDLE_PERIOD));
    if (is_due) {
        thread->is_glimpsed = true;
        review(thread);
        thread->is_glimpsed = false; /* the program has stopped all measuring */
    }
}

void note_block(u64 block, u64 size)
{
    if (size >= LARGE_BLOCK)
        *place_of(block) = block;
}

void check_in_before_free(struct thread *thread, u64 block)
{
    if (*place_of(block) == block) {
        *place_of(block) = 0;
        check_in(thread, news_of_faults(thread));
    }
}
