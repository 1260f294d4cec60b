/* What --fast needs of bare code besides its counters: a stop before whymiss could miss something.
 *
 * whymiss hears of page faults from the kernel, out of order with the records. So a thread takes a
 * turn before the memory that they were in changes hands. */
#include <linux/resource.h>

#include "runtime.h"

#define LARGE_BLOCK (64 * KIB)

static u64 large_blocks[1024]; /* hashed by address; a collision only costs some pages their name */

static u64 *place_of(u64 block) { return &large_blocks[block * GOLDEN_RATIO >> 54]; }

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
