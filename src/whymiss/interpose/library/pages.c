/* Gives a range of pages its policy. What the kernel refuses is noted, and the program goes on. */
#include "library.h"

#include <errno.h>
#include <linux/mempolicy.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* since Linux 6.1 */
#endif

void count_block(struct policy *policy, size_t size)
{
    if (policy->blocks < COUNTED_BLOCKS) {
        __atomic_fetch_add(&policy->blocks, 1, __ATOMIC_RELAXED);
        __atomic_fetch_add(&policy->bytes, size, __ATOMIC_RELAXED);
    }
}

static void set_nodes(struct policy *policy, char *start, size_t size, long mode,
                      const uint16_t *nodes, size_t count)
{
    u64 mask[MAX_NODES / 64] = {};
    while (count--)
        mask[nodes[count] / 64] |= 1ul << nodes[count] % 64;
    /* The kernel reads one bit fewer than it is told. */
    if (syscall(SYS_mbind, start, size, mode, mask, MAX_NODES + 1, (long)MPOL_MF_MOVE))
        policy->errors[STEP_NODES] = errno;
}

/* Not MPOL_BIND, under which a full node would kill the program. */
void prefer_node(struct policy *policy, char *start, size_t size, int node)
{
    if (node >= 0)
        set_nodes(policy, start, size, MPOL_PREFERRED, &(uint16_t){node}, 1);
}

static void place_part(struct policy *policy, char *start, char *end, int node, bool is_writable)
{
    if (start == end)
        return;
    prefer_node(policy, start, end - start, node);
    if (policy->colour_bits && is_writable)
        colour_pages(policy, start, end - start, node);
    else if (policy->colour_bits)
        policy->errors[STEP_COLOURS] = EFAULT;
}

static void distribute(struct policy *policy, char *start, size_t size, bool is_writable)
{
    size_t parts = policy->node_count;
    u64 unit = policy->advice == MADV_HUGEPAGE && size / parts >= HUGE_PAGE ? HUGE_PAGE : PAGE;
    char *from = start;
    for (size_t part = 1; part <= parts; part++) {
        u64 nearest = ((u64)start + size * part / parts + unit / 2) & -unit;
        char *to = part < parts ? (char *)nearest : start + size;
        place_part(policy, from, to, policy->nodes[part - 1], is_writable);
        from = to;
    }
}

void place_pages(struct policy *policy, char *start, size_t size, bool is_writable)
{
    int error = errno;
    size = ROUND_UP(size, PAGE);
    if (policy->advice && madvise(start, size, policy->advice) && policy->advice == MADV_HUGEPAGE)
        policy->errors[STEP_HUGE_PAGES] = errno;
    if (policy->spread == SPREAD_INTERLEAVE)
        set_nodes(policy, start, size, MPOL_INTERLEAVE, policy->nodes, policy->node_count);
    else if (policy->spread == SPREAD_BLOCK)
        distribute(policy, start, size, is_writable);
    else
        place_part(policy, start, start + size, -1, is_writable);
    errno = error;
}

/* A file's pages belong to the page cache, where no policy reaches them. */
static bool make_anonymous(char *start, size_t size)
{
    char *copy = map_private(size);
    if (!copy)
        return false;
    memcpy(copy, start, size);
    if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED)
        return true;
    unmap(copy, size);
    return false;
}

void place_static(struct policy *policy, const struct answer *variable)
{
    char *start = (char *)variable->start;
    size_t copied = variable->from_file;
    if (copied && !make_anonymous(start, copied)) {
        policy->errors[STEP_MEMORY] = errno;
        return;
    }
    count_block(policy, variable->size);
    place_pages(policy, start, variable->size, true);
    if (copied && policy->advice == MADV_HUGEPAGE)
        madvise(start, copied, MADV_COLLAPSE); /* failing that, khugepaged does it in time */
    if (copied)
        mprotect(start, copied, variable->protection);
}
