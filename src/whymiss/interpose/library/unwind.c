/* Call stacks. The unwinder takes microseconds, so what it finds is remembered: nearly always, a
 * return address tells how far up the stack the next one is. */
#include "library.h"

#include <unwind.h>

#define TABLE_BITS 15
#define PROBES 4
#define DISTANCE_SHIFT 48 /* above any return address */
#define LONGEST_DISTANCE 0xFFFF

/* A return address with the distance in words, or with 0 if it is the outermost. Each fits in one
 * word, so threads need no lock. */
static u64 distances[(1 << TABLE_BITS) + PROBES];

/* The part of this thread's stack that the unwinder has seen, and so is safe to read. */
static THREAD_LOCAL const u64 *lowest, *highest;

static bool is_for(u64 entry, u64 address) { return (entry ^ address) << (64 - DISTANCE_SHIFT) == 0; }

static u64 *place_of(u64 address)
{
    u64 *first = &distances[address * GOLDEN_RATIO >> (64 - TABLE_BITS)];
    for (u64 *place = first; place < first + PROBES; place++)
        if (!*place || is_for(*place, address))
            return place;
    return first;
}

static void remember(const u64 *slot, size_t distance)
{
    if (distance <= LONGEST_DISTANCE)
        *place_of(*slot) = *slot | distance << DISTANCE_SHIFT;
}

struct walk {
    const u64 *slot;
    struct calls *calls;
};

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *argument)
{
    struct walk *walk = argument;
    /* libgcc gives the CFA of the frame just left, below which lies the address returned to. */
    const u64 *slot = (const u64 *)_Unwind_GetCFA(context) - 1;
    u64 address = _Unwind_GetIP(context);
    if (slot <= walk->slot)
        return _URC_NO_REASON; /* still in this library */
    if (!address || *slot != address) /* the outermost frame, or a signal's */
        return _URC_END_OF_STACK;
    remember(walk->slot, slot - walk->slot);
    walk->slot = slot;
    walk->calls->addresses[walk->calls->count++] = address;
    return walk->calls->count < MAX_CALLS ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void unwind_exactly(const u64 *slot, struct calls *calls)
{
    struct walk walk = {slot, calls};
    calls->addresses[0] = *slot;
    calls->count = 1;
    _Unwind_Backtrace(visit, &walk);
    if (calls->count < MAX_CALLS)
        remember(walk.slot, 0);
    bool is_same_stack = slot <= highest && walk.slot >= lowest;
    lowest = is_same_stack && lowest < slot ? lowest : slot;
    highest = is_same_stack && highest > walk.slot ? highest : walk.slot;
}

/* Where a frame has changed its size, this meets a word that is no known return address. */
void unwind_quickly(const u64 *first, struct calls *calls)
{
    size_t count = 0;
    for (const u64 *slot = first; slot >= lowest && slot <= highest;) {
        calls->addresses[count] = *slot;
        calls->count = ++count;
        if (count == MAX_CALLS)
            return;
        u64 entry = *place_of(*slot);
        if (!entry || (entry & ((1ul << DISTANCE_SHIFT) - 1)) != *slot)
            break;
        if (!(entry >> DISTANCE_SHIFT))
            return;
        slot += entry >> DISTANCE_SHIFT;
    }
    unwind_exactly(first, calls);
}
