/* Chooses the blocks to log. That takes longer than allocating one, so a thread that allocates in a
 * flood logs only its large blocks, those of its rarer sites and a random sample of the rest. */
#include "library.h"

#include "choice.h"

#define TICKS_PER_ERA 64 /* after which a frequent site is taken to be rare again */
#define LEAF_SPAN (1ul << 28)
#define ADDRESS_SPAN (1ul << 47)

THREAD_LOCAL unsigned until_sample;
THREAD_LOCAL uint8_t by_site[1 << SITE_BITS];
uint16_t crowds[1 << CROWD_BITS];

static THREAD_LOCAL u64 spent; /* allocations that time has not made up for */
static THREAD_LOCAL u64 latest_tick, chance;

static void catch_up(u64 tick)
{
    u64 earned = (tick - latest_tick) * RATION;
    spent = spent < BURST + RATION ? spent : BURST + RATION;
    spent = spent > earned ? spent - earned : 0;
    if (spent < BURST)
        until_sample = 0;
    if (tick / TICKS_PER_ERA != latest_tick / TICKS_PER_ERA)
        __builtin_memset(by_site, 0, sizeof by_site);
    latest_tick = tick;
}

enum choice choose(size_t size, const u64 *base, u64 tick)
{
    if (tick != latest_tick)
        catch_up(tick);
    if (passes_over(size, base))
        return CHOICE_NONE;
    if (size >= LARGE_BLOCK || ++spent <= BURST)
        return CHOICE_ITSELF;
    uint8_t *count = &by_site[site_of(size, base)];
    if (*count < RARE) {
        ++*count;
        return CHOICE_ITSELF;
    }
    chance = chance * 6364136223846793005ul + GOLDEN_RATIO; /* Knuth's multiplier */
    until_sample = (chance >> 32) % (2 * THINNING - 1);
    spent += until_sample;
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
    if (!(__atomic_fetch_or(*leaf + word_of(block), bit_of(block), __ATOMIC_RELAXED) & bit_of(block)))
        __atomic_fetch_add(crowd_of(block), 1, __ATOMIC_RELAXED);
    return true;
}

bool unmark_logged(const void *block)
{
    u64 *leaf = may_be_logged(block) ? *leaf_of(block) : NULL;
    if (!leaf || !(__atomic_load_n(leaf + word_of(block), __ATOMIC_RELAXED) & bit_of(block)))
        return false;
    __atomic_fetch_and(leaf + word_of(block), ~bit_of(block), __ATOMIC_RELAXED);
    __atomic_fetch_sub(crowd_of(block), 1, __ATOMIC_RELAXED);
    return true;
}
