/* The call stacks of the allocations in the backlog, whose lock guards them.
 *
 * A program allocates from the same few stacks again and again. To check that the words which
 * unwinding read are as they were is many times quicker than to unwind. */
#include "runtime.h"

#define BUCKET_BITS 12
#define MOST_TRIES 8
#define MOST_STACKS 3072

struct known_stack {
    const struct thread *thread;
    u64 sp, pc, clue_count;
    uint16_t previous; /* in its bucket */
    struct clue clues[CLUES_PER_FRAME * ALLOCATION_FRAMES];
    struct stack stack;
};

/* Stacks count from 1. A bucket may be left from before they were forgotten, and mislead. */
static struct {
    uint16_t buckets[1 << BUCKET_BITS];
    struct known_stack known[1 + MOST_STACKS];
} *const stacks = (void *)(ARENA + STACKS_OFFSET);

_Static_assert(STACKS_OFFSET + sizeof *stacks <= RULES_OFFSET, "they would overlap the rules");

static uint16_t stack_count;

static uint16_t *bucket_of(const struct context *context)
{
    u64 key = context->registers[RSP] << 16 ^ context->pc;
    return &stacks->buckets[key * GOLDEN_RATIO >> (64 - BUCKET_BITS)];
}

/* In the order of unwinding, so that it reads nothing that unwinding would not. */
static bool is_present(const struct known_stack *known, const struct thread *thread)
{
    const struct context *context = &thread->context;
    if (known->thread != thread || known->sp != context->registers[RSP] || known->pc != context->pc)
        return false;
    for (u64 index = 0; index < known->clue_count; index++)
        if (*known->clues[index].place != known->clues[index].value)
            return false;
    return true;
}

/* That of the call from which the thread has just returned, or null. */
struct stack *recognise_stack(const struct thread *thread)
{
    uint16_t number = *bucket_of(&thread->context);
    for (int tries = 0; number && number <= stack_count && tries < MOST_TRIES; tries++) {
        if (is_present(&stacks->known[number], thread))
            return &stacks->known[number].stack;
        number = stacks->known[number].previous;
    }
    return 0;
}

/* The one that unwind_return has just found. */
struct stack *remember_stack(const struct thread *thread)
{
    uint16_t *bucket = bucket_of(&thread->context);
    struct known_stack *known = &stacks->known[++stack_count];
    known->thread = thread;
    known->sp = thread->context.registers[RSP];
    known->pc = thread->context.pc;
    known->previous = *bucket;
    *bucket = stack_count;
    known->clue_count = thread->clue_count;
    memcpy(known->clues, thread->clues, thread->clue_count * sizeof *thread->clues);
    known->stack.tally = (struct tally){0};
    known->stack.count = thread->frame_count;
    for (u64 index = 0; index < thread->frame_count; index++)
        known->stack.frames[index] = thread->frames[thread->frame_count - 1 - index];
    return &known->stack;
}

bool has_room_for_stack(void) { return stack_count < MOST_STACKS; }

void forget_stacks(void) { stack_count = 0; }
