/* Binds threads. Each takes the first of the emptiest seats, and gives it up when it ends. */
#include "library.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma weak dlvsym /* musl has neither */
#pragma weak pthread_attr_getaffinity_np

static unsigned occupants[MAX_SEATS];
static pthread_key_t seat_key;
static bool has_started;
static THREAD_LOCAL bool has_own_binding; /* the program has bound this thread */
static bool inherits_binding;             /* as under taskset; then no thread is seated */

static void set_bit(u64 *words, u64 bit)
{
    __atomic_fetch_or(&words[bit / 64], 1ul << bit % 64, __ATOMIC_RELAXED);
}

static bool has_bit(const u64 *words, u64 bit) { return words[bit / 64] >> bit % 64 & 1; }

static bool is_binding(void)
{
    initialise();
    return orders && orders->seat_count;
}

static unsigned *take_seat(void)
{
    for (;;) {
        unsigned *best = occupants, fewest = *best;
        for (unsigned *seat = occupants; seat < occupants + orders->seat_count; seat++)
            if (*seat < fewest)
                fewest = *(best = seat);
        if (__sync_bool_compare_and_swap(best, fewest, fewest + 1))
            return best;
    }
}

static void leave_seat(void *seat) { __atomic_fetch_sub((unsigned *)seat, 1, __ATOMIC_RELAXED); }

/* These have an older version with other parameters, which dlsym may find. */
#define HIDDEN_AFFINITY(name) \
    LOOKED_UP(name, dlvsym ? dlvsym(RTLD_NEXT, #name, "GLIBC_2.3.4") : dlsym(RTLD_NEXT, #name))

static void sit(pthread_t thread, unsigned *seat, bool is_bound)
{
    if (is_bound || inherits_binding) {
        __atomic_fetch_add(&orders->own_bindings, 1, __ATOMIC_RELAXED);
        return;
    }
    u64 cpus[CPU_WORDS] = {}, cpu = orders->seats[seat - occupants];
    set_bit(cpus, cpu);
    set_bit(orders->seated_cpus, cpu);
    int error = HIDDEN_AFFINITY(pthread_setaffinity_np)(thread, sizeof cpus, (cpu_set_t *)cpus);
    if (error)
        orders->binding_error = error;
    else
        __atomic_fetch_add(&orders->threads, 1, __ATOMIC_RELAXED);
}

/* For the programs that this thread goes on to execute or start. */
static void publish_binding(void)
{
    if ((has_own_binding || inherits_binding) && is_binding())
        set_bit(orders->self_bound, syscall(SYS_gettid));
}

/* Whether the mask that the program started with is neither whymiss's, nor its starter's seat. */
static bool starts_bound(void)
{
    u64 cpus[CPU_WORDS] = {}, unseated = 0;
    if (has_own_binding || syscall(SYS_sched_getaffinity, 0, sizeof cpus, cpus) < 0
        || !memcmp(cpus, orders->usable_cpus, sizeof cpus))
        return false;
    for (size_t word = 0; word < CPU_WORDS; word++)
        unseated |= cpus[word] & ~orders->seated_cpus[word];
    return unseated || CPU_COUNT_S(sizeof cpus, (cpu_set_t *)cpus) > 1
           || has_bit(orders->self_bound, getpid()) || has_bit(orders->self_bound, getppid());
}

/* A library's constructor may bind it, or start threads, before ours has run. */
void bind_main_thread(void)
{
    if (has_started || !orders->seat_count)
        return;
    has_started = true;
    inherits_binding = starts_bound();
    publish_binding();
    pthread_atfork(NULL, NULL, publish_binding);
    pthread_key_create(&seat_key, leave_seat);
    unsigned *seat = take_seat();
    pthread_setspecific(seat_key, seat);
    sit(pthread_self(), seat, has_own_binding);
}

struct start {
    void *(*function)(void *);
    void *argument;
    unsigned *seat;
    bool has_own_binding;
    pthread_mutex_t seating; /* held by the creator, so that any later binding is the program's */
};

static void *start_seated(void *argument)
{
    struct start *shared = argument;
    pthread_mutex_lock(&shared->seating);
    pthread_mutex_unlock(&shared->seating);
    struct start start = *shared;
    free(shared);
    pthread_setspecific(seat_key, start.seat);
    has_own_binding = start.has_own_binding;
    return start.function(start.argument);
}

/* Attributes without a binding give every CPU that the mask has room for. */
static bool binds(const pthread_attr_t *attributes)
{
    u64 cpus[CPU_WORDS];
    return attributes
           && (pthread_attr_getaffinity_np(attributes, sizeof cpus, (cpu_set_t *)cpus)
               || cpus[CPU_WORDS - 1] != ~0ul);
}

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *function(void *), void *argument)
{
    struct start *start = is_binding() ? malloc(sizeof *start) : NULL;
    if (!start)
        return HIDDEN(pthread_create)(thread, attributes, function, argument);
    bind_main_thread();
    *start = (struct start){function, argument, take_seat(), binds(attributes),
                            PTHREAD_MUTEX_INITIALIZER};
    pthread_mutex_lock(&start->seating);
    int error = HIDDEN(pthread_create)(thread, attributes, start_seated, start);
    if (!error)
        sit(*thread, start->seat, start->has_own_binding);
    pthread_mutex_unlock(&start->seating);
    if (error) {
        leave_seat(start->seat);
        free(start);
    }
    return error;
}

EXPORTED int sched_setaffinity(pid_t thread, size_t size, const cpu_set_t *cpus)
{
    int result = HIDDEN_AFFINITY(sched_setaffinity)(thread, size, cpus);
    has_own_binding |= !result && (!thread || thread == syscall(SYS_gettid));
    publish_binding();
    return result;
}

EXPORTED int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *cpus)
{
    int error = HIDDEN_AFFINITY(pthread_setaffinity_np)(thread, size, cpus);
    has_own_binding |= !error && pthread_equal(thread, pthread_self());
    publish_binding();
    return error;
}

/* Programs count the CPUs of their affinity to choose how many threads to start. So one that is
 * on a seat is shown those that it would have had without the plan. */
static void hide_seat(size_t size, cpu_set_t *cpus)
{
    if (has_own_binding || !is_binding() || CPU_COUNT_S(size, cpus) != 1)
        return;
    if (has_started ? inherits_binding : starts_bound()) /* libgomp asks in its constructor */
        return;
    for (size_t seat = 0; seat < orders->seat_count; seat++) {
        if (CPU_ISSET_S(orders->seats[seat], size, cpus)) {
            memcpy(cpus, orders->usable_cpus, MIN(size, sizeof orders->usable_cpus));
            return;
        }
    }
}

EXPORTED int sched_getaffinity(pid_t thread, size_t size, cpu_set_t *cpus)
{
    int result = HIDDEN_AFFINITY(sched_getaffinity)(thread, size, cpus);
    if (!result)
        hide_seat(size, cpus);
    return result;
}

EXPORTED int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *cpus)
{
    int error = HIDDEN_AFFINITY(pthread_getaffinity_np)(thread, size, cpus);
    if (!error)
        hide_seat(size, cpus);
    return error;
}
