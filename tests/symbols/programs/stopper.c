/* Preloaded. Stops the program at each allocation and free, and reports its registers and calls. */
#define _GNU_SOURCE
#include <execinfo.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

static int channel = -1;
static __thread int busy __attribute__((tls_model("initial-exec")));

/* A size of -1 is a free, or the exit if there is no block. */
__attribute__((noinline)) static void *stop(void *block, long size) {
    if (channel < 0 || busy || gettid() != getpid()) return block;
    busy = 1;
    ucontext_t context;
    getcontext(&context);
    greg_t *r = context.uc_mcontext.gregs;
    struct { long block, size, registers[9]; void *calls[32]; } report = {
        (long)block, size,
        {r[REG_RIP], r[REG_RSP], r[REG_RBP], r[REG_RBX], r[REG_R12], r[REG_R13], r[REG_R14],
         r[REG_R15], (long)__builtin_thread_pointer()},
    };
    backtrace(report.calls, 32);
    char go;
    if (write(channel, &report, sizeof report) < 0 || read(channel, &go, 1) != 1) _exit(1);
    busy = 0;
    return block;
}

void *malloc(size_t size) { return stop(__libc_malloc(size), size); }
void *calloc(size_t count, size_t size) { return stop(__libc_calloc(count, size), count * size); }
void *aligned_alloc(size_t to, size_t size) { return stop(__libc_memalign(to, size), size); }

void *realloc(void *block, size_t size) {
    if (block) stop(block, -1);
    return stop(__libc_realloc(block, size), size);
}

int posix_memalign(void **block, size_t to, size_t size) {
    *block = aligned_alloc(to, size);
    return 0;
}

void free(void *block) {
    if (block) __libc_free(stop(block, -1));
}

__attribute__((constructor)) static void start(void) {
    void *frame;
    backtrace(&frame, 1); /* loads libgcc */
    channel = atoi(getenv("STOPPER_CHANNEL"));
}

__attribute__((destructor)) static void finish(void) { stop(NULL, -1); }
