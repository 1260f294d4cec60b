/* Which blocks are logged. The tests that nearly all of a flood's blocks fail are inline and short:
 * each instruction in malloc and free keeps the processor from overlapping the program's misses. */
#define SITE_BITS 12
#define CROWD_BITS 16
#define GRAIN 8 /* no two blocks start closer together */

enum choice { CHOICE_NONE, CHOICE_ITSELF, CHOICE_FOR_MANY };
enum choice choose(size_t size, const u64 *base, u64 tick);
bool mark_logged(const void *block);
bool unmark_logged(const void *block); /* says whether it was marked */

extern THREAD_LOCAL unsigned until_sample; /* blocks to pass over; 0 outside a flood */
extern THREAD_LOCAL uint8_t by_site[1 << SITE_BITS]; /* blocks in this era's floods, up to RARE */
extern INTERNAL uint16_t crowds[1 << CROWD_BITS]; /* live logged blocks, by a hash of their address */

/* Without unwinding. Behind one operator new, sites still differ in depth of stack or in size. */
static inline size_t site_of(size_t size, const u64 *base)
{
    return (base[1] ^ (u64)base << 12 ^ size / GRAIN << 40) * GOLDEN_RATIO >> (64 - SITE_BITS);
}

static inline bool passes_over(size_t size, const u64 *base)
{
    if (!until_sample || size >= LARGE_BLOCK || by_site[site_of(size, base)] < RARE)
        return false;
    until_sample--;
    return true;
}

static inline uint16_t *crowd_of(const void *block)
{
    return &crowds[(u64)block * GOLDEN_RATIO >> (64 - CROWD_BITS)];
}

static inline bool may_be_logged(const void *block)
{
    return __atomic_load_n(crowd_of(block), __ATOMIC_RELAXED);
}
