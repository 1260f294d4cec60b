/* What the test programs share.
 *
 * A program checks its own behaviour with CHECK, and says with expect() which accesses a profile of
 * it must hold. The tests add up those statements and compare them with the profile. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE = 4096, STORES = 1000, UNSUPPORTED = 77 };

#define NOINLINE __attribute__((noinline))
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define REGISTERS(context) (((ucontext_t *)(context))->uc_mcontext.gregs)

/* Unbuffered and without malloc, for signal handlers and forked children. */
#define SAY(descriptor, ...)                                                               \
    do {                                                                                   \
        char line_[512];                                                                   \
        if (write(descriptor, line_, snprintf(line_, sizeof line_, __VA_ARGS__)) < 0) abort(); \
    } while (0)

#define CHECK(condition)                                                      \
    do {                                                                      \
        if (!(condition)) {                                                   \
            SAY(2, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);    \
            _exit(1);                                                         \
        }                                                                     \
    } while (0)

#define NEED_CPU(feature) \
    if (!__builtin_cpu_supports(feature)) exit(UNSUPPORTED)

/* Defines a function in assembly. */
#define ASSEMBLY(name, body)                                                   \
    __asm__(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n" body \
            "\n.size " #name ", . - " #name "\n.popsection")

static inline void expect(const char *object, long loads, long stores) {
    SAY(2, "expect %s: %ld loads, %ld stores\n", object, loads, stores);
}

static volatile long witness;

static inline void store_to_witness(void) {
    for (long i = 0; i < STORES; i++) witness = i;
}

/* Shows that the profiler is still in control. */
static inline void work(void) {
    store_to_witness();
    expect("witness", 0, STORES);
}

static inline void *work_in_thread(void *result) {
    work();
    return result;
}

static inline pthread_t start(void *(*function)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static inline void *join(pthread_t thread) {
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

static inline int status_of(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | flags;
    CHECK(sigaction(number, &action, NULL) == 0);
}

#define HANDLER(name) static void name(int number, siginfo_t *info, void *context)

static inline void mask(int how, int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    CHECK(pthread_sigmask(how, &set, NULL) == 0);
}

static inline int blocked(int number) {
    sigset_t set;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &set) == 0);
    return sigismember(&set, number);
}

/* SIGALRM at this period, or no more if it is 0. */
static inline void tick_every(long microseconds) {
    struct itimerval timer = {{0, microseconds}, {0, microseconds}};
    CHECK(setitimer(ITIMER_REAL, &timer, NULL) == 0);
}

static inline char *map(size_t size, int protection) {
    void *block = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(block != MAP_FAILED);
    return (char *)block;
}
