/* Gives pages frames of chosen colours, where /proc/self/pagemap reveals frame numbers.
 *
 * Linux takes no such wishes, but it hands out first the frame that this CPU freed last. So a stock
 * of pages is touched, and one of a good colour is freed just before the page that needs it is
 * touched. Moving pages with mremap would be surer, but takes a mapping each, and a process has
 * only some 65,000. */
#include "library.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MADV_COLD
#define MADV_COLD 20 /* since Linux 5.4 */
#endif

#define FRAME_MASK ((1ul << 55) - 1)
#define BATCH 128 /* pages */
#define MOST_ATTEMPTS 64

struct stock {
    const struct policy *policy;
    long pagemap;
    char *next, *end; /* the pages that have not been looked at */
    u64 entries[BATCH]; /* of pagemap, for the batch that `next` is in */
    size_t used;
};

/* Here and below, libc's functions would be cancellation points. */
static void read_entries(long pagemap, const char *start, u64 *entries, size_t count)
{
    size_t size = count * sizeof *entries;
    if (syscall(SYS_pread64, pagemap, entries, size, (u64)start / PAGE * sizeof *entries) < 0)
        memset(entries, 0, size);
}

static bool is_wanted(const struct policy *policy, u64 entry)
{
    u64 address = (entry & FRAME_MASK) * PAGE - policy->colour_offset, colour = 0;
    for (size_t bit = 0; bit < policy->colour_bits; bit++)
        colour |= (u64)__builtin_parityl(address & policy->colour_masks[bit]) << bit;
    return entry >> 63 && policy->colours[colour / 64] >> colour % 64 & 1;
}

/* Threads and processes that colour at once share the spare memory, or they could exhaust it. */
static bool borrow_batch(void)
{
    u64 stocked = __atomic_add_fetch(&orders->stocked, BATCH * PAGE, __ATOMIC_RELAXED);
    if (stocked <= orders->spare_memory)
        return true;
    __atomic_fetch_sub(&orders->stocked, BATCH * PAGE, __ATOMIC_RELAXED);
    return false;
}

/* The rest stay taken until the end, or they would come up again. */
static char *next_wanted(struct stock *stock)
{
    for (; stock->next < stock->end; stock->next += PAGE) {
        if (stock->used % BATCH == 0) {
            if (!borrow_batch())
                break;
            for (size_t page = 0; page < BATCH; page++)
                *(volatile char *)&stock->next[page * PAGE] = 0;
            read_entries(stock->pagemap, stock->next, stock->entries, BATCH);
            /* A new page is held by a batch of this CPU until that is drained, as this does. */
            madvise(stock->next, PAGE, MADV_COLD);
        }
        if (is_wanted(stock->policy, stock->entries[stock->used++ % BATCH]))
            return (stock->next += PAGE) - PAGE;
    }
    return NULL;
}

static bool colour_page(struct stock *stock, char *page)
{
    char contents[PAGE], *donor;
    u64 entry = 0;
    memcpy(contents, page, PAGE);
    for (int attempt = 0; attempt < MOST_ATTEMPTS && (donor = next_wanted(stock)); attempt++) {
        madvise(page, PAGE, MADV_DONTNEED);
        madvise(donor, PAGE, MADV_DONTNEED);
        memcpy(page, contents, PAGE);
        read_entries(stock->pagemap, page, &entry, 1);
        if (is_wanted(stock->policy, entry))
            return true;
    }
    return false;
}

/* Half of what is free, given that this process has grown since whymiss looked. */
static size_t spare_memory(void)
{
    char text[128] = "", *resident;
    long file = syscall(SYS_open, "/proc/self/statm", O_RDONLY | O_CLOEXEC);
    syscall(SYS_read, file, text, sizeof text - 1);
    syscall(SYS_close, file);
    strtoul(text, &resident, 10);
    size_t taken = strtoul(resident, NULL, 10) * PAGE / 2;
    return taken < orders->spare_memory ? orders->spare_memory - taken : 0;
}

void colour_pages(struct policy *policy, char *start, size_t size, int node)
{
    size_t reserved = spare_memory() & -(BATCH * PAGE);
    long pagemap = syscall(SYS_open, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    u64 entry = 0;
    read_entries(pagemap, (char *)&entry, &entry, 1);
    char *pages = entry & FRAME_MASK ? map_private(reserved) : NULL;
    if (pages) {
        struct stock stock = {policy, pagemap, pages, pages + reserved};
        madvise(pages, reserved, MADV_NOHUGEPAGE);
        madvise(pages, reserved, MADV_DONTFORK);
        prefer_node(policy, pages, reserved, node);
        for (char *page = start; page < start + size; page += PAGE)
            if (!colour_page(&stock, page))
                __atomic_fetch_add(&policy->uncoloured, 1, __ATOMIC_RELAXED);
        unmap(pages, reserved);
        __atomic_fetch_sub(&orders->stocked, ROUND_UP(stock.used, BATCH) * PAGE, __ATOMIC_RELAXED);
    } else {
        policy->errors[STEP_COLOURS] = entry & FRAME_MASK ? ENOMEM : EPERM;
    }
    syscall(SYS_close, pagemap);
}
