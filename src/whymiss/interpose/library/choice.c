/* Chooses the blocks to log. That takes longer than allocating one, so a thread that allocates in a
 * flood logs only its large blocks, those of its rarer sites and a random sample of the rest. */
#include "library.h"

#define SITE_BITS 12
#define TICKS_PER_ERA 64 /* after which a frequent site is taken to be rare again */
#define GRAIN 8 /* no two blocks start closer together */
#define LEAF_SPAN (1ul << 28)
#define ADDRESS_SPAN (1ul << 47)

static THREAD_LOCAL struct {
    long spent; /* allocations that time has not made up for */
    u64 tick, random;
    unsigned passed_over; /* blocks to go until the next of the sample */
    uint8_t by_site[1 << SITE_BITS]; /* blocks in this era's floods */
} own;

static void catch_up(u64 tick)
{
    long spent = own.spent < BURST + RATION ? own.spent : BURST + RATION;
    spent -= (tick - own.tick) * RATION;
    own.spent = spent > 0 ? spent : 0;
    if (tick / TICKS_PER_ERA != own.tick / TICKS_PER_ERA)
        __builtin_memset(own.by_site, 0, sizeof own.by_site);
    own.tick = tick;
}

/* Without unwinding. Behind one operator new, sites still differ in depth of stack or in size. */
static uint8_t *count_of_site(size_t size, const u64 *base)
{
    u64 key = base[1] ^ (u64)base << 17 ^ (size + GRAIN - 1) / GRAIN << 48;
    return &own.by_site[(key ^ key >> 29) * GOLDEN_RATIO >> (64 - SITE_BITS)];
}

enum choice choose(size_t size, const u64 *base, u64 tick)
{
    if (tick != own.tick)
        catch_up(tick);
    if (size >= LARGE_BLOCK || ++own.spent <= BURST)
        return CHOICE_ITSELF;
    uint8_t *count = count_of_site(size, base);
    if (*count < RARE) {
        ++*count;
        return CHOICE_ITSELF;
    }
    if (own.passed_over) {
        own.passed_over--;
        return CHOICE_NONE;
    }
    own.random = own.random * 6364136223846793005ul + GOLDEN_RATIO; /* Knuth's multiplier */
    own.passed_over = (own.random >> 32) % (2 * THINNING - 1);
    return CHOICE_FOR_MANY;
}

/* A bit for each address at which a logged block starts, so that only its release is logged. */
static u64 *leaves[ADDRESS_SPAN / LEAF_SPAN];

static u64 **leaf_of(const void *block) { return &leaves[(u64)block % ADDRESS_SPAN / LEAF_SPAN]; }
static size_t word_of(const void *block) { return (u64)block % LEAF_SPAN / GRAIN / 64; }
static u64 bit_of(const void *block) { return 1ul << (u64)block / GRAIN % 64; }

bool mark_logged(const void *block)
{
    u64 **leaf = leaf_of(block);
    if (!*leaf) {
        u64 *made = map_private(LEAF_SPAN / GRAIN / 8);
        if (!made)
            return false;
        if (!__sync_bool_compare_and_swap(leaf, NULL, made))
            unmap(made, LEAF_SPAN / GRAIN / 8);
    }
    __atomic_fetch_or(*leaf + word_of(block), bit_of(block), __ATOMIC_RELAXED);
    return true;
}

bool unmark_logged(const void *block)
{
    u64 *leaf = *leaf_of(block);
    if (!leaf || !(__atomic_load_n(leaf + word_of(block), __ATOMIC_RELAXED) & bit_of(block)))
        return false;
    __atomic_fetch_and(leaf + word_of(block), ~bit_of(block), __ATOMIC_RELAXED);
    return true;
}
