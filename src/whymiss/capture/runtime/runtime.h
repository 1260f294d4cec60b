/* The runtime lives inside the profiled program. It has no libc, thread-local storage or vector
 * registers, so that it leaves the program's heap and state as they would be without it. */
#pragma once

#include <stddef.h> /* first, since older kernels' asm/signal.h needs size_t */

#include <asm/signal.h>
#include <asm/unistd.h>
#include <linux/errno.h>
#include <stdbool.h>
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

#define SIGNAL_COUNT 64
#define SYSCALL_SIZE 2
#define PAGE_SIZE (4 * KIB)
#define MAX_SPIN_RECORDS 96
#define MAX_WATCHES 16384
#define MAX_FRAMES 1024 /* their records must fit a chunk's overrun */
#define ALLOCATION_FRAMES 64
#define CLUES_PER_FRAME 3
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ul /* its multiples are spread evenly */

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11 };

struct __attribute__((packed)) record {
    u64 value;
    uint32_t tag;
};

static inline enum kind kind_of(const struct record *record)
{
    return record->tag % (1 << KIND_BITS);
}

struct action { /* struct sigaction as the kernel has it */
    u64 handler, flags, restorer, mask;
};

struct system_call {
    u64 number, arguments[6];
};

struct thread;

struct watch {
    u64 sp;
    void (*on_return)(struct thread *);
    bool needs_records; /* it ends when the thread turns to bare code */
};

struct call {
    u64 sp, return_address;
};

struct frame {
    u64 sp; /* where its return address is */
    uint32_t site, function;
};

struct stack {
    u64 count;
    struct frame frames[ALLOCATION_FRAMES]; /* outermost first */
    struct tally {                          /* of its blocks in the backlog */
        u64 bytes, most_bytes;
        u64 peak;                     /* the serial number of the one that made it the most */
        u64 struck_out, struck_bytes; /* the latter, of those that were live at the peak */
    } tally;
};

struct clue { /* a word that unwinding has read */
    const u64 *place;
    u64 value;
};

struct allocation {
    u64 sp, size, old_block, *destination;
};

struct spin {
    const struct record *start; /* the cursor at the last probe, if that was in this chunk */
    u64 allowance;              /* spins to go before asking again */
    struct iteration {
        u64 trace, count; /* the trace is a hash of its records and of the values that it found */
        struct polled words[MAX_SPIN_RECORDS];
    } iteration;
};

/* Private to its process, so that a forked child has its own copy at once. */
struct thread {
    struct context context;
    struct channel *channel;
    char *ring;
    u64 announced;        /* the head when the doorbell was last rung */
    bool borrows_channel; /* a vfork child writes to its suspended parent's ring */
    uint32_t *claim;      /* nonzero while this slot is in use */
    u64 next_mask;        /* of signals, for when a new thread or a handler begins */

    uint32_t id, creator; /* the creator is 1 + its ring's number, or 0 */
    bool is_away;         /* whymiss is not reading its ring, and must be told of news */
    u64 accesses;         /* roughly, before this chunk */
    u64 turn_taken_at, stride_began_at, last_stride_end;
    struct spin spin;
    u64 known_cpu;               /* 1 + its number, once asked for */
    u64 affinity[MAX_CPUS / 64]; /* empty until the program sets it */

    bool is_bare;      /* it is not measured, and runs code that records nothing */
    u64 parked_cursor; /* for such code has another use for the register */
    bool is_glimpsed;  /* it is measured in a gap, until it next publishes */
    bool is_asleep, is_expected, must_alert;
    struct {
        struct call call; /* the outermost of a function that alone is measured */
        bool is_skipped, is_watched;
    } scope;
    struct call region;    /* the latest of OpenMP's */
    struct thread *leader; /* in whose scope it is measured too, if that one leads */
    bool leads;

    u64 watch_count, frame_count, clue_count;
    u64 original_sp; /* of a call that is not to be replaced */

    struct action *actions, own_actions[SIGNAL_COUNT + 1];
    stack_t disarmed_stack; /* the alternate signal stack, while a handler runs on it */
    bool jumped_to_no_code;

    struct allocation allocations[2]; /* under way: the system's and a pool's */
    u64 flushes_since_large_block, allocator_streak;
    u64 postponements;  /* of measuring, since its stack could last be unwound */
    bool has_postponed; /* just now, so it must run on before its next review */
    bool has_told_of_blocks; /* since it last waited for the simulator to catch up */

    /* A new thread finds the rest as it was left. */
    struct watch watches[MAX_WATCHES];
    struct frame frames[MAX_FRAMES];
    struct clue clues[CLUES_PER_FRAME * MAX_FRAMES];
    char text[132 * KIB]; /* room for a path, or for the longest string that exec takes */
    const char *environment[128 * KIB];
    char stack[256 * KIB] __attribute__((aligned(16)));
};

_Static_assert(sizeof(struct thread) <= COUNTERS_OFFSET, "it would overlap the counters");

/* For the entry of a function. Parameters count from 1, and the 0th is 0. */
static inline u64 argument(const struct thread *thread, int parameter)
{
    static const unsigned char REGISTERS[] = {RDI, RSI, RDX, RCX, R8, R9};
    return parameter ? thread->context.registers[REGISTERS[parameter - 1]] : 0;
}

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
#define DESCRIPTOR_PATH_SIZE 40
char *descriptor_path(char path[DESCRIPTOR_PATH_SIZE], int file);

/* switch.c */
#define NOT_STARTED (-512) /* ERESTARTSYS, which the kernel never returns */
extern const char enter_runtime[], call_window[], call_instruction[], call_returned[],
    signals_released[], after_sigreturn[], catcher_restorer[];
noreturn void switch_to_program(u64 address);
noreturn void on_runtime_stack(void (*function)(struct thread *));
long call_on_program_stack(const struct system_call *call);
void release_on_program_stack(void);
noreturn void sigreturn_from(void *frame);
long clone_onto(const struct system_call *call, struct thread *child);
noreturn void exit_thread(long status, uint32_t *claim);

/* gates.c */
void take_control(const u64 registers[16], char **environment);
struct thread *current_thread(void);
noreturn void dispatch(struct thread *thread);

/* session.c */
struct module { /* the start of glibc's struct link_map */
    u64 bias, name;
    const void *dynamic;
    const struct module *next;
};
extern struct ticket ticket;
const struct module *first_module(void);
bool join_session(u64 fork_token);
noreturn void die(void);

/* channel.c */
extern bool has_threads;
void open_channel(struct thread *thread, u64 slot);
u64 ring_number(const struct thread *thread);
void ring_doorbell(void);
bool has_unpublished(const struct thread *thread);
void wait_for_tail(struct channel *channel, u64 wanted);
void wait_for_other_tail(const struct channel *other, u64 wanted);
u64 accesses_made(const struct thread *thread);
void open_chunk(struct thread *thread);
void publish(struct thread *thread);
void emit(struct thread *thread, enum kind kind, uint32_t operand, u64 value);
void emit_bytes(struct thread *thread, const void *bytes, u64 size);
const u64 *ask(struct thread *thread, enum request request, u64 a, u64 b, u64 c);

static inline void emit_argument(struct thread *thread, u64 value)
{
    emit(thread, KIND_CONTROL, CONTROL_ARGUMENT, value);
}

static inline void emit_detail(struct thread *thread, enum detail detail, u64 number, u64 value)
{
    emit(thread, KIND_FREE, number << DETAIL_BITS | detail, value);
}

/* measuring.c */
extern u64 measured_scopes; /* how many threads are measured in a scope of their own */
bool is_wanted(const struct thread *thread);
void ask_for_review(struct thread *thread);
void review(struct thread *thread);
void begin_process(struct thread *thread);
void inherit_scope(struct thread *child, struct thread *parent);
void scope_entered(struct thread *thread);
void region_entered(struct thread *thread);
void check_scope(struct thread *thread);
void leave_scope(struct thread *thread);
void set_stopped(struct thread *thread, bool stopped);

/* frames.c */
bool unwind(struct thread *thread, u64 most);
void unwind_return(struct thread *thread, u64 most);
void emit_frames(struct thread *thread);
void emit_frame(struct thread *thread, struct frame frame);

/* stacks.c */
struct stack *recognise_stack(const struct thread *thread);
struct stack *remember_stack(const struct thread *thread);
bool has_room_for_stack(void);
void forget_stacks(void);

/* backlog.c */
void log_allocation(struct thread *thread, bool is_pool, u64 block, u64 size);
void log_free(struct thread *thread, bool is_pool, u64 block);
bool has_backlog(void);
void flush_backlog(struct thread *thread);
void clear_backlog(void);

/* bursts.c */
u64 news_of_faults(const struct thread *thread);
void check_in(struct thread *thread, u64 news);
void reach_deadline(struct thread *thread, uint32_t witness);
void note_block(u64 block, u64 size);
void check_in_before_free(struct thread *thread, u64 block);

/* hints.c */
bool is_hint(const struct system_call *call);
long take_hint(struct thread *thread, const struct system_call *call);

/* replacements.c */
void replaced_function_entered(struct thread *thread, u64 index);
noreturn void go_to_original(struct thread *thread);

/* buffers.c */
void report_buffers(struct thread *thread, long result);

/* details.c */
void detailed_function_entered(struct thread *thread);

/* threads.c */
struct thread *claim_thread(void);
struct thread *next_thread(const struct thread *previous);
struct thread *thread_with_id(uint32_t id);
void enter_thread(struct thread *thread);
void announce_thread(struct thread *thread);
u64 thread_pointer(void);
void report_work(struct thread *thread);
long clone_task(struct thread *thread, struct system_call *call);
noreturn void end_thread(struct thread *thread, long status);

/* system_calls.c */
void system_call(struct thread *thread);
void finish_system_call(struct thread *thread, long result);
void passed_through(struct thread *thread, long result);
long pass_through(struct thread *thread, const struct system_call *call);

/* signals.c */
void catch_faults(struct thread *thread);
void restore_native_actions(struct thread *thread);
u64 block_signals(struct thread *thread);
void set_signal_mask(u64 mask);
void release_signals(struct thread *thread);
void rearm_signal_stack(struct thread *thread);
void prepare_to_send(struct thread *thread, int signal);
long set_action(struct thread *thread, const struct system_call *call);
long set_signal_stack(struct thread *thread, const struct system_call *call);
noreturn void return_from_handler(struct thread *thread);

/* exec.c */
bool take_session_variables(char **environment);
int take_program_variable(char **environment, char *name, size_t size);
long execute(struct thread *thread, struct system_call *call);

/* identity.c */
extern char program_path[]; /* empty unless the runtime has loaded the program */
void remember_program(int file);
u64 true_path(u64 path);
long read_link(struct thread *thread, const struct system_call *call, int place);

/* mappings.c */
long change_mappings(struct thread *thread, const struct system_call *call);

/* cpus.c */
void inherit_affinity(struct thread *thread);
long get_affinity(struct thread *thread, const struct system_call *call);
long set_affinity(struct thread *thread, const struct system_call *call);
void get_cpu_entered(struct thread *thread);
long look_up_path(struct thread *thread, const struct system_call *call, int place);
long get_policy(struct thread *thread, const struct system_call *call);

/* allocators.c */
void emit_allocation(struct thread *thread, bool is_pool, u64 block, u64 size);
void emit_free(struct thread *thread, bool is_pool, u64 block);
void allocator_entered(struct thread *thread, u64 signature);
void begin_allocation(struct thread *thread, u64 sp, u64 size);
bool is_in_allocator(const struct thread *thread);

/* shortcuts.c */
void take_shortcuts(struct thread *thread, bool is_for_allocator);

/* returns.c */
const struct watch *innermost_watch(const struct thread *thread);
const struct watch *enclosing_watch(struct thread *thread);
bool watch_return(struct thread *thread, void (*on_return)(struct thread *));
bool watch_recorded_return(struct thread *thread, void (*on_return)(struct thread *));
bool add_watch(struct thread *thread, u64 sp, void (*on_return)(struct thread *),
               bool needs_records);
bool drop_recording_watches(struct thread *thread);
void show_innermost(struct thread *thread);
void watched_return(struct thread *thread);

/* turns.c */
void take_turn(struct thread *thread);
void offer_turn(struct thread *thread);
void keep_pace(struct thread *thread);
void go_away(struct thread *thread);
void come_back(struct thread *thread);
void rejoin(struct thread *thread);
void settle_arrival(struct thread *thread);
void expect_arrivals(int count);
void arrive(void);
void futex_returned(struct thread *thread, int flags, long result);
long futex(struct thread *thread, const struct system_call *call);

/* spins.c */
void probe_spin(struct thread *thread);

/* locks.c */
void sync_entered(struct thread *thread, enum sync sync, int parameter);

/* placement.c */
long place_pages(struct thread *thread, const struct system_call *call);

/* pauses.c */
void pause_for_names(struct thread *thread);
void consider_allocation(struct thread *thread, u64 block, u64 size);
void consider_free(struct thread *thread, u64 block);
void consider_flush(struct thread *thread);
void consider_new_thread(struct thread *thread);
