/* Chooses when to stand still so that whymiss can read the program's variables. A block is best
 * named some time after it is allocated and before it is freed. Every kind of pause backs off, so
 * their number grows with the logarithm of the run. */
#include "runtime.h"

#define LARGE_BLOCK (16 * KIB)
#define PAUSES_BEFORE_BACKING_OFF 24

/* Large blocks allocated since the last pause at a free, hashed by address. Races between threads
 * can only add or lose a pause, which is why a pause must not be a turn. */
static u64 unseen_blocks[256];

static u64 *place_of(u64 block) { return &unseen_blocks[block * GOLDEN_RATIO >> 56]; }

static bool is_power_of_two(u64 number) { return !(number & (number - 1)); }

static bool is_due(u64 *count)
{
    return ++*count <= PAUSES_BEFORE_BACKING_OFF || is_power_of_two(*count);
}

void pause_for_names(struct thread *thread)
{
    if (HEADER->wants_pauses) {
        if (thread->is_bare)
            flush_backlog(thread);
        publish(thread);
        if (has_threads)
            wait_for_tail(thread->channel, thread->channel->head);
        ask(thread, REQUEST_PAUSE, (u64)&thread->context, thread_pointer(), 0);
    }
}

void consider_allocation(struct thread *thread, u64 block, u64 size)
{
    static u64 allocations;
    note_block(block, size);
    if (size >= LARGE_BLOCK) {
        *place_of(block) = block;
        thread->flushes_since_large_block = 0;
    }
    if (is_power_of_two(++allocations))
        pause_for_names(thread);
}

void consider_free(struct thread *thread, u64 block)
{
    static u64 frees, large_frees;
    check_in_before_free(thread, block);
    bool is_unseen = *place_of(block) == block;
    if (is_unseen ? is_due(&large_frees) : is_power_of_two(++frees)) {
        pause_for_names(thread);
        memset(unseen_blocks, 0, sizeof unseen_blocks);
    }
}

/* At the 1st, 8th, 64th... flush, when the newest blocks are likely to be in use. */
void consider_flush(struct thread *thread)
{
    static u64 pauses[64];
    u64 flushes = ++thread->flushes_since_large_block;
    int exponent = __builtin_ctzl(flushes);
    if (is_power_of_two(flushes) && exponent % 3 == 0 && is_due(&pauses[exponent]))
        pause_for_names(thread);
}

void consider_new_thread(struct thread *thread)
{
    static u64 threads;
    if (is_power_of_two(++threads))
        pause_for_names(thread);
}
