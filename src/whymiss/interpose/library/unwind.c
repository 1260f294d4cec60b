/* Call stacks. The unwinder takes microseconds, so what it finds is remembered: a return address
 * tells how to get from its frame to the next. */
#include "library.h"

#include <unwind.h>

#define TABLE_BITS 15
#define PROBES 4
#define DWARF_RBP 6
#define MOST_PUSHES 6 /* of callee-saved registers */
#define BY_FRAME_POINTER 0x3FFF /* as a distance: the frame's size may vary, as with alloca */

/* One word, so that threads need no lock. */
union rule {
    struct {
        u64 address : 47;
        u64 distance : 14; /* in words to the next return address; 0 in the outermost frame */
        u64 saved_rbp : 3; /* in words below that; 0 if the function leaves rbp alone */
    };
    u64 word;
};

static union rule rules[(1 << TABLE_BITS) + PROBES];

/* The part of this thread's stack that the unwinder has seen, and so is safe to read. */
static THREAD_LOCAL const u64 *lowest, *highest;

static volatile u64 *place_of(u64 address)
{
    union rule *first = &rules[address * GOLDEN_RATIO >> (64 - TABLE_BITS)];
    for (union rule *rule = first; rule < first + PROBES; rule++)
        if (!rule->word || rule->address == address)
            return &rule->word;
    return &first->word;
}

struct frame {
    const u64 *slot; /* of the address in its function that will be returned to */
    u64 rbp;
};

static void remember(struct frame frame, struct frame caller)
{
    size_t words = caller.slot - frame.slot, saved = 0;
    if (caller.rbp != frame.rbp)
        for (saved = 1; saved < MOST_PUSHES && saved < words && caller.slot[-saved] != caller.rbp;)
            saved++;
    bool has_pointer = words && frame.rbp == (u64)(caller.slot - 1);
    union rule rule = {{*frame.slot, has_pointer ? BY_FRAME_POINTER : words, saved}};
    if (has_pointer || words < BY_FRAME_POINTER)
        *place_of(*frame.slot) = rule.word;
}

/* Beyond the usual depth, recursion would give nearly every block a stack of its own. */
static bool is_deep_enough(const struct calls *calls, size_t count)
{
    if (count < USUAL_CALLS)
        return false;
    for (size_t outer = count == USUAL_CALLS ? 1 : count - 1; outer < count; outer++)
        for (size_t inner = 0; inner < outer; inner++)
            if (calls->addresses[inner] == calls->addresses[outer])
                return true;
    return count == MAX_CALLS;
}

struct walk {
    struct frame frame;
    struct calls *calls;
    bool is_cut;
};

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *argument)
{
    struct walk *walk = argument;
    /* libgcc gives the CFA of the frame just left, below which lies the address returned to. */
    const u64 *slot = (const u64 *)_Unwind_GetCFA(context) - 1;
    u64 address = _Unwind_GetIP(context);
    if (slot <= walk->frame.slot)
        return _URC_NO_REASON; /* still in this library */
    if (!address || *slot != address) /* the outermost frame, or a signal's */
        return _URC_END_OF_STACK;
    struct frame caller = {slot, _Unwind_GetGR(context, DWARF_RBP)};
    remember(walk->frame, caller);
    walk->frame = caller;
    walk->calls->addresses[walk->calls->count++] = address;
    walk->is_cut = is_deep_enough(walk->calls, walk->calls->count);
    return walk->is_cut ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static void unwind_exactly(const u64 *base, struct calls *calls)
{
    const u64 *first = base + 1;
    struct walk walk = {{first, *base}, calls, false};
    calls->addresses[0] = *first;
    calls->count = 1;
    _Unwind_Backtrace(visit, &walk);
    if (!walk.is_cut)
        remember(walk.frame, walk.frame);
    const u64 *last = walk.frame.slot;
    bool is_same_stack = first <= highest && last >= lowest;
    lowest = is_same_stack && lowest < first ? lowest : first;
    highest = is_same_stack && highest > last ? highest : last;
}

static void unwind_quickly(const u64 *base, struct calls *calls)
{
    const u64 *slot = base + 1, *top = slot < lowest ? NULL : highest;
    u64 rbp = *base;
    for (size_t count = 1; slot <= top; count++) {
        calls->addresses[count - 1] = *slot;
        union rule rule = {.word = *place_of(*slot)};
        if (is_deep_enough(calls, count) || (rule.address == *slot && !rule.distance)) {
            calls->count = count;
            return;
        }
        const u64 *next = rule.distance == BY_FRAME_POINTER ? (u64 *)rbp + 1 : slot + rule.distance;
        if (rule.address != *slot || next <= slot || next > top)
            break;
        if (rule.saved_rbp)
            rbp = *(next - rule.saved_rbp);
        slot = next;
    }
    unwind_exactly(base, calls);
}

u64 hashed_stack(const u64 *base, size_t block_size, struct calls *calls)
{
    (block_size < LARGE_BLOCK ? unwind_quickly : unwind_exactly)(base, calls);
    u64 hash = 0;
    for (size_t depth = 0; depth < calls->count; depth++)
        hash = ((hash << 23 | hash >> 41) + calls->addresses[depth]) * GOLDEN_RATIO;
    return hash >> EVENT_BITS << EVENT_BITS;
}
