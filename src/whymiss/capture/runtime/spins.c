/* Turns spinning into waiting.
 *
 * A probe sits at each pause and sched_yield, and in each loop that only polls. If the accesses
 * between two probes repeat those before, and found the same values, they are taken back, and the
 * thread sleeps until whymiss sees one of those values change. */
#include "runtime.h"

static bool is_stored(const struct record *first, const struct record *end, u64 address)
{
    for (; first < end; first++)
        if (first->value == address &&
            (kind_of(first) == KIND_STORE || kind_of(first) == KIND_CALL))
            return true;
    return false;
}

/* What a loop stores for itself, such as a count of its spins, tells it nothing new. */
static bool describe(struct iteration *iteration, const struct record *first,
                     const struct record *end)
{
    iteration->trace = iteration->count = 0;
    for (const struct record *record = first; record < end; record++) {
        enum kind kind = kind_of(record);
        if (kind == KIND_FREE && record->tag != KIND_FREE) /* a detail */
            continue;
        if (kind > KIND_RETURN && kind != KIND_ENTER)
            return false;
        iteration->trace = (iteration->trace ^ record->value) * GOLDEN_RATIO + record->tag;
        if ((kind == KIND_LOAD || kind == KIND_MODIFY) && !is_stored(first, end, record->value)) {
            u64 address = record->value & -sizeof(u64), value = *(volatile u64 *)address;
            iteration->words[iteration->count++] = (struct polled){address, value};
            iteration->trace = (iteration->trace ^ value) * GOLDEN_RATIO;
        }
    }
    return iteration->count;
}

void probe_spin(struct thread *thread)
{
    struct spin *spin = &thread->spin;
    const struct record *first = spin->start, *end = (void *)thread->context.cursor;
    if (thread->is_bare && LOAD(HEADER->channel_count) >= HEADER->host_cpus)
        SYS(sched_yield); /* it was shown more CPUs than there are, and spins as if it had one */
    if (!has_threads || thread->is_bare || first == end)
        return;
    u64 previous = spin->iteration.trace;
    spin->start = end;
    if (!first || end - first > MAX_SPIN_RECORDS || !describe(&spin->iteration, first, end)) {
        spin->iteration.trace = 0;
        return;
    }
    if (spin->iteration.trace != previous) {
        spin->allowance = 0;
        return;
    }
    thread->context.cursor = (u64)(spin->start = first);
    if (spin->allowance) {
        spin->allowance--;
        return;
    }
    publish(thread);
    const struct iteration *iteration = &spin->iteration;
    spin->allowance = ask(thread, REQUEST_SPIN, (u64)iteration->words, iteration->count, 0)[0];
    spin->start = (void *)thread->context.cursor;
    thread->is_away = spin->allowance; /* it only gets one if nothing has changed */
}
