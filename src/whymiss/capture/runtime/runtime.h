/* The runtime lives inside the profiled program. It has no libc, thread-local storage or vector
 * registers, so that it leaves the program's heap and state as they would be without it. */
#pragma once

#include <asm/signal.h>
#include <asm/unistd.h>
#include <linux/errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdnoreturn.h>

#include "layout.h"

#pragma GCC visibility push(hidden)

typedef uint64_t u64;

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define INCREMENT(place) __atomic_add_fetch(&(place), 1, __ATOMIC_SEQ_CST)

#define HEADER ((struct header *)ARENA)
#define DOORBELL ((struct doorbell *)(ARENA + ARENA_SIZE))
#define PRIVATE_AREA (ARENA + ARENA_SIZE + MIB)

#define SIGNAL_COUNT 64
#define SYSCALL_SIZE 2

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11 };

struct __attribute__((packed)) record {
    u64 value;
    uint32_t tag;
};

struct action { /* struct sigaction as the kernel has it */
    u64 handler, flags, restorer, mask;
};

struct system_call {
    u64 number, arguments[6];
};

/* Private to its process, so that a forked child has its own copy at once. */
struct thread {
    struct context context;
    struct channel *channel;
    char *ring;
    struct record *order; /* opens the chunk, and gets its stamp when that is published */
    u64 announced;        /* the head when the doorbell was last rung */
    bool borrows_channel; /* a vfork child writes to its suspended parent's ring */
    uint32_t *claim;      /* nonzero while this slot is in use */
    u64 next_mask;        /* of signals, for when a new thread or a handler begins */

    struct action *actions, own_actions[SIGNAL_COUNT + 1];
    stack_t disarmed_stack; /* the alternate signal stack, while a handler runs on it */
    bool jumped_to_no_code;

    u64 block_size, *block_destination; /* of the allocation under way */
    u64 flushes_since_large_block;

    char text[132 * KIB]; /* room for a path, or for the longest string that exec takes */
    const char *environment[128 * KIB];
    char stack[256 * KIB] __attribute__((aligned(16)));
};

static inline long raw_system_call(u64 number, u64 a, u64 b, u64 c, u64 d, u64 e, u64 f)
{
    register u64 r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

#define PADDED(number, a, b, c, d, e, f, ...) \
    raw_system_call(number, (u64)(a), (u64)(b), (u64)(c), (u64)(d), (u64)(e), (u64)(f))
#define SYS(name, ...) PADDED(__NR_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0)

static inline long perform(const struct system_call *call)
{
    const u64 *a = call->arguments;
    return raw_system_call(call->number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

static inline bool failed(long result) { return (u64)result > -4096ul; }

/* The kernel reads the set before it finds that the operation makes no sense. Null passes. */
static inline bool is_readable(const void *address)
{
    return SYS(rt_sigprocmask, -1, (u64)address & -8, 0, 8) != -EFAULT;
}

/* text.c */
void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
size_t text_length(const char *text);
const char *after_prefix(const char *text, const char *prefix);
char *append(char *to, const char *text);
char *append_number(char *to, u64 number);

/* switch.c */
#define NOT_STARTED (-512) /* ERESTARTSYS, which the kernel never returns */
extern const char enter_runtime[], call_window[], call_instruction[], call_returned[],
    signals_released[], after_sigreturn[], catcher_restorer[];
noreturn void resume(u64 address);
noreturn void on_runtime_stack(void (*function)(struct thread *));
long call_on_program_stack(const struct system_call *call);
void release_on_program_stack(void);
noreturn void sigreturn_from(void *frame);
long clone_onto(const struct system_call *call, struct thread *child);
noreturn void exit_thread(long status, uint32_t *claim);

/* gates.c */
noreturn void dispatch(struct thread *thread);

/* session.c */
extern struct ticket ticket;
bool join_session(u64 fork_token);
noreturn void die(void);

/* channel.c */
extern bool has_threads;
void open_channel(struct thread *thread, u64 slot);
void open_chunk(struct thread *thread);
void publish(struct thread *thread);
void emit(struct thread *thread, enum kind kind, uint32_t operand, u64 value);
const u64 *ask(struct thread *thread, enum request request, u64 a, u64 b, u64 c);

static inline void emit_argument(struct thread *thread, u64 value)
{
    emit(thread, KIND_CONTROL, CONTROL_ARGUMENT, value);
}

/* threads.c */
struct thread *claim_thread(void);
void enter_thread(struct thread *thread);
void announce_thread(struct thread *thread);
u64 thread_pointer(void);
long clone_task(struct thread *thread, struct system_call *call);
noreturn void end_thread(struct thread *thread, long status);

/* system_calls.c */
void system_call(struct thread *thread);
void finish_system_call(struct thread *thread, long result);
long pass_through(struct thread *thread, const struct system_call *call);

/* signals.c */
void catch_faults(struct thread *thread);
void restore_native_actions(struct thread *thread);
u64 block_signals(struct thread *thread);
void set_signal_mask(u64 mask);
void release_signals(struct thread *thread);
void rearm_signal_stack(struct thread *thread);
long set_action(struct thread *thread, const struct system_call *call);
long set_signal_stack(struct thread *thread, const struct system_call *call);
noreturn void return_from_handler(struct thread *thread);

/* exec.c */
bool take_session_variables(char **environment);
long execute(struct thread *thread, struct system_call *call);

/* mappings.c */
long change_mappings(struct thread *thread, const struct system_call *call);

/* cpus.c */
long get_affinity(const struct system_call *call);
long open_file(struct thread *thread, const struct system_call *call);

/* allocators.c */
void allocator_entered(struct thread *thread, enum allocator allocator);
void allocator_returns(struct thread *thread);

/* pauses.c */
void pause_for_names(struct thread *thread);
void consider_allocation(struct thread *thread, u64 block, u64 size);
void consider_free(struct thread *thread, u64 block);
void consider_flush(struct thread *thread);
void consider_new_thread(struct thread *thread);
