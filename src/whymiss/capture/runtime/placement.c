/* Reports where the program wants its pages. The nodes that it names need not exist here. */
#include <linux/mempolicy.h>
#include <linux/mman.h>

#include "runtime.h"

#define MAX_NODES 1024

struct nodes {
    u64 words, mask[MAX_NODES / 64];
};

/* Linux reads one bit fewer than it is told. */
static void read_nodes(struct nodes *nodes, const u64 *mask, u64 bits)
{
    bits = !mask || !bits ? 0 : bits - 1 < MAX_NODES ? bits - 1 : MAX_NODES;
    nodes->words = (bits + 63) / 64;
    memcpy(nodes->mask, mask, nodes->words * sizeof(u64));
    if (bits % 64)
        nodes->mask[nodes->words - 1] &= (1ul << bits % 64) - 1;
}

/* MAX_NODES if there is none. */
static u64 lowest_node(const struct nodes *nodes)
{
    for (u64 word = 0; word < nodes->words; word++)
        if (nodes->mask[word])
            return 64 * word + __builtin_ctzl(nodes->mask[word]);
    return MAX_NODES;
}

/* Of its questions, only that for the nodes on offer is answered for the simulated machine. */
long get_policy(struct thread *thread, const struct system_call *call)
{
    long result = pass_through(thread, call);
    u64 *mask = (u64 *)call->arguments[1], bits = call->arguments[2];
    if (!result && HEADER->cpus && mask && call->arguments[4] & MPOL_F_MEMS_ALLOWED)
        for (u64 node = 0; node + 1 < bits && node < MAX_NODES; node++) {
            mask[node / 64] &= ~(1ul << node % 64);
            mask[node / 64] |= (u64)(node < HEADER->nodes) << node % 64;
        }
    return result;
}

static long give_other_advice(struct thread *thread, const struct system_call *call)
{
    long result = perform(call);
    if (!result && call->arguments[2] == MADV_DONTNEED) {
        emit(thread, KIND_CONTROL, CONTROL_DISCARD, call->arguments[0]);
        emit_argument(thread, call->arguments[1]);
    }
    return result;
}

static long advise(struct thread *thread, const struct system_call *call)
{
    const u64 *a = call->arguments;
    if (a[2] != MADV_HUGEPAGE && a[2] != MADV_NOHUGEPAGE)
        return give_other_advice(thread, call);
    long result = perform(call);
    bool lacks_huge_pages = result == -EINVAL && a[0] % PAGE_SIZE == 0;
    if (failed(result) && !(HEADER->cpus && lacks_huge_pages))
        return result;
    take_turn(thread);
    emit(thread, KIND_CONTROL, CONTROL_ADVISE_HUGE, a[0]);
    emit_argument(thread, a[1]);
    emit_argument(thread, a[2] == MADV_HUGEPAGE);
    return 0;
}

/* The simulated machine judges the nodes, and the host all else, if it has such calls at all.
 * The mode is at this place among the arguments, and the mask and its size follow. */
static long try_policy(const struct system_call *call, int place, const struct nodes *nodes)
{
    static const u64 ANY_NODE = ~0ul;
    if (!HEADER->cpus)
        return perform(call);
    u64 lowest = lowest_node(nodes);
    bool has_nodes = lowest < MAX_NODES;
    if (has_nodes && lowest >= HEADER->nodes && !(call->arguments[place] & MPOL_F_RELATIVE_NODES))
        return -EINVAL;
    long result = perform(call);
    if (result == -EINVAL && has_nodes) {
        struct system_call anywhere = *call;
        anywhere.arguments[place + 1] = (u64)&ANY_NODE;
        anywhere.arguments[place + 2] = 64;
        result = perform(&anywhere);
    }
    return result == -EINVAL || result == -EFAULT ? result : 0;
}

long place_pages(struct thread *thread, const struct system_call *call)
{
    if (call->number == __NR_madvise)
        return advise(thread, call);
    bool is_bind = call->number == __NR_mbind;
    int place = is_bind ? 2 : 0;
    const u64 *a = call->arguments, *policy = a + place;
    if (!is_readable((void *)policy[1]))
        return -EFAULT;
    if (is_bind && a[0] % PAGE_SIZE)
        return -EINVAL;
    struct nodes nodes;
    read_nodes(&nodes, (u64 *)policy[1], policy[2]);
    long result = try_policy(call, place, &nodes);
    if (failed(result))
        return result;

    take_turn(thread);
    emit(thread, KIND_CONTROL, is_bind ? CONTROL_BIND : CONTROL_POLICY, is_bind ? a[0] : 0);
    if (is_bind) {
        emit_argument(thread, a[1]);
        emit_argument(thread, !!(a[5] & (MPOL_MF_MOVE | MPOL_MF_MOVE_ALL)));
    }
    emit_argument(thread, (uint32_t)policy[0]);
    emit_bytes(thread, nodes.mask, nodes.words * sizeof(u64));
    return 0;
}
