/* Writes the allocation log. When it is full, entries are counted and dropped. */
#include "library.h"

#include "choice.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KNOWN_BITS 14
#define LOSSES_BETWEEN_SEARCHES 4096

static struct summary *summary;
static struct chunk *chunks;
static struct entry (*entries)[CHUNK_ENTRIES];
static u64 known_stacks[1 << KNOWN_BITS];

static THREAD_LOCAL struct chunk *own;
static THREAD_LOCAL unsigned losses;

static void leave_parents_chunk(void) { own = NULL; }

static bool is_log(const void *start, size_t size) { return size == LOG_SIZE; }

bool open_log(void)
{
    char *log = map_shared(LOG_VARIABLE, is_log);
    if (!log)
        return false;
    summary = (void *)log;
    chunks = (void *)(log + CHUNKS_OFFSET);
    entries = (void *)(log + ENTRIES_OFFSET);
    pthread_atfork(NULL, NULL, leave_parents_chunk);
    return true;
}

u64 now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ul + time.tv_nsec;
}

static struct chunk *claim_chunk(void)
{
    if (summary->is_closed)
        return NULL;
    for (struct chunk *chunk = chunks; chunk < chunks + CHUNKS; chunk++) {
        if (chunk->state == STATE_FREE
            && __sync_bool_compare_and_swap(&chunk->state, STATE_FREE, STATE_OWNED)) {
            chunk->pid = getpid();
            chunk->tid = syscall(SYS_gettid);
            return chunk;
        }
    }
    return NULL;
}

static struct entry *reserve(size_t count)
{
    if (own && own->count + count > CHUNK_ENTRIES) {
        __atomic_store_n(&own->state, STATE_FULL, __ATOMIC_RELEASE);
        own = NULL;
    }
    if (!own && losses % LOSSES_BETWEEN_SEARCHES == 0)
        own = claim_chunk();
    if (own)
        return &entries[own - chunks][own->count];
    losses++;
    __atomic_fetch_add(&summary->lost, 1, __ATOMIC_RELAXED);
    return NULL;
}

static void publish(size_t count) { __atomic_store_n(&own->count, own->count + count, __ATOMIC_RELEASE); }

static void write_block(enum event event, const void *block, size_t size, const u64 *base)
{
    struct calls calls;
    u64 stack = hashed_stack(base, size, &calls), *known = &known_stacks[stack >> (64 - KNOWN_BITS)];
    size_t spelled = *known == stack ? 0 : calls.count;
    struct entry *entry = reserve(spelled + 1);
    if (!entry || (event != EVENT_MAP && !mark_logged(block)))
        return;
    u64 time = now();
    for (size_t depth = 0; depth < spelled; depth++)
        *entry++ = (struct entry){time, calls.addresses[depth], depth, stack | EVENT_CALL};
    *entry = (struct entry){time, (u64)block, size, stack | event};
    publish(spelled + 1);
    if (spelled)
        *known = stack;
}

void log_block(enum event event, const void *block, size_t size, const u64 *base)
{
    enum choice choice = event == EVENT_MAP ? CHOICE_ITSELF : choose(size, base, summary->tick);
    if (choice != CHOICE_NONE && !summary->is_closed)
        write_block(choice == CHOICE_FOR_MANY ? EVENT_ALLOCATE_ONE_OF_MANY : event, block, size, base);
}

void log_release(enum event event, const void *block, size_t size, u64 time)
{
    struct entry *entry = reserve(1);
    if (entry) {
        *entry = (struct entry){time, (u64)block, size, event};
        publish(1);
    }
}
