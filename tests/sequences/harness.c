/* Runs each sequence from a known state, and prints the state that it leaves.
 *
 *     harness plain|writable|ticking|stepping
 *
 * An instruction that faults is noted and skipped. When stepping, the trap flag shows the registers
 * before each instruction, and protected pages show what it touches. Those go to the file "steps".
 * While a sequence runs fs is not libc's, so the handlers make their own system calls. */
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>

#include "../capture/programs/hazard.h"

typedef uint64_t u64;

enum { AREA_SIZE = DATA_SIZE + STACK_SIZE, ROUNDS = 2, STATUS_FLAGS = 0x8d5, TRAP_FLAG = 0x100 };
enum { X87 = 0, SSE = 1, YMM_TOPS = 2, MASKS = 5, ZMM_TOPS = 6, MORE_ZMM = 7, PARTS = 0xe7 };
enum { XMM_OFFSET = 160, HEADER_OFFSET = 512, HEADER_SIZE = 64, SAVE_SIZE = 4096 };
enum { STEP, VECTORS, READ, WRITE, FAULT }; /* the entries of the log */

extern const unsigned char code_start[], code_end[], lengths[];
extern const u64 entries[];

static const u64 AREAS[] = {LOW, HIGH};
static const int ORDER[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                            REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
u64 registers[16], flags, entry, harness_stack;
ALIGNED(64) unsigned char vectors[SAVE_SIZE];
static u64 pristine[2][AREA_SIZE / 8], offsets[8], dice = 1, faults;
static u64 journal[1 << 17], *journal_end = journal, open_pages[64], open_count;
static int stepping, journal_file;

#define EACH(line) \
    ".set n, 0\n.irp r, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15\n" \
    line "\n.set n, n + 8\n.endr\n"
#define SAVED(order, verb) ".irp r, " order "\n" verb " %\\r\n.endr\n"

void enter(void);
ASSEMBLY(enter, SAVED("rbx,rbp,r12,r13,r14,r15", "push")
         "mov %rsp, harness_stack\n mov $0xe7, %eax\n xor %edx, %edx\n xrstor vectors\n"
         "push flags\n popf\n" EACH("mov registers + n, %\\r")
         "call *entry\n" EACH("mov %\\r, registers + n")
         "mov harness_stack, %rsp\n pushf\n pop flags\n push $0\n popf\n"
         "mov $0xe7, %eax\n xor %edx, %edx\n xsave vectors\n fninit\n"
         SAVED("r15,r14,r13,r12,rbp,rbx", "pop") "ret");

static long raw(long number, u64 a, u64 b, u64 c) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
}

static u64 roll(void) {
    dice ^= dice << 13, dice ^= dice >> 7;
    return dice ^= dice << 17;
}

static u64 mix(u64 hash, u64 word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static u64 digest(u64 hash, const void *start, u64 size) {
    for (const u64 *word = start; size; size -= 8) hash = mix(hash, *word++);
    return hash;
}

static void protect_areas(int protection) {
    for (int i = 0; i < 2; i++) raw(SYS_mprotect, AREAS[i], AREA_SIZE, protection);
}

static void flush_journal(void) {
    raw(SYS_write, journal_file, (u64)journal, (journal_end - journal) * 8);
    journal_end = journal;
}

static void note(u64 word) {
    if (journal_end == journal + LENGTH(journal)) flush_journal();
    *journal_end++ = word;
}

static void note_part(const unsigned char *saved, int part, u64 offset, int words) {
    for (int i = 0; i < words; i++)
        note(saved[HEADER_OFFSET] >> part & 1 ? ((u64 *)(saved + offsets[part] + offset))[i] : 0);
}

static int is_sequence(u64 pc) { return (u64)code_start <= pc && pc < (u64)code_end; }

HANDLER(on_step) {
    u64 pc = REGISTERS(context)[REG_RIP];
    while (open_count) raw(SYS_mprotect, open_pages[--open_count], PAGE, PROT_NONE);
    note(STEP), note(pc), note(REGISTERS(context)[REG_EFL]);
    for (int i = 0; i < 16; i++) note(REGISTERS(context)[ORDER[i]]);
    if (is_sequence(pc) && lengths[pc - (u64)code_start] & NEEDS_VECTORS) {
        const unsigned char *saved = (void *)((ucontext_t *)context)->uc_mcontext.fpregs;
        note(VECTORS), note_part(saved, MASKS, 0, 8);
        for (int i = 0; i < 16; i++) {
            note_part(saved, SSE, 16 * i, 2);
            note_part(saved, YMM_TOPS, 16 * i, 2);
            note_part(saved, ZMM_TOPS, 32 * i, 4);
        }
        note_part(saved, MORE_ZMM, 0, 16 * 8);
    }
}

HANDLER(on_fault) {
    greg_t *frame = REGISTERS(context);
    u64 address = (u64)info->si_addr, pc = frame[REG_RIP];
    if (stepping && number == SIGSEGV && (address - LOW < AREA_SIZE || address - HIGH < AREA_SIZE)) {
        note(frame[REG_ERR] & 2 ? WRITE : READ), note(address);
        raw(SYS_mprotect, open_pages[open_count++] = address & -PAGE, PAGE, PROT_READ | PROT_WRITE);
        return;
    }
    if (!is_sequence(pc)) raw(SYS_exit_group, 128 + number, 0, 0);
    faults = mix(mix(mix(faults, number), address), pc);
    for (int i = 0; i < 16; i++) faults = mix(faults, frame[ORDER[i]]);
    frame[REG_RIP] += lengths[pc - (u64)code_start] % NEEDS_VECTORS;
    frame[REG_EFL] &= ~STATUS_FLAGS; /* they may be dead, if the instruction was to set them */
    if (stepping) note(FAULT), on_step(number, info, context);
}

HANDLER(on_tick) {}

static void *map_at(u64 address, u64 size) {
    int how = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    CHECK(mmap((void *)address, size, PROT_READ | PROT_WRITE, how, -1, 0) == (void *)address);
    return (void *)address;
}

static void prepare(void) {
    static char signal_stack[1 << 16];
    CHECK(sigaltstack(&(stack_t){signal_stack, 0, sizeof signal_stack}, NULL) == 0);
    handle(SIGTRAP, on_step, SA_ONSTACK);
    handle(SIGALRM, on_tick, SA_ONSTACK | SA_RESTART);
    for (int *number = (int[]){SIGSEGV, SIGBUS, SIGFPE, SIGILL, 0}; *number; number++)
        handle(*number, on_fault, SA_ONSTACK);
    for (unsigned part = YMM_TOPS, size, offset = 0, c, d; part <= MORE_ZMM; part++)
        __get_cpuid_count(0xd, part, &size, &offset, &c, &d), offsets[part] = offset;
    offsets[SSE] = XMM_OFFSET;

    *(u64 *)map_at(CONSTANTS, PAGE) = CONSTANTS; /* as the ABI has it */
    for (int i = 0; i < 256; i++)
        ((int32_t *)INDICES_32)[i] = ((int64_t *)INDICES_64)[i] = (long)(roll() % 512) - 256;
    mprotect((void *)CONSTANTS, PAGE, PROT_READ);
    for (int i = 0; i < 2; i++) {
        map_at(AREAS[i], AREA_SIZE);
        for (int word = 0; word < AREA_SIZE / 8; word++) pristine[i][word] = roll();
    }
}

static void randomise(int round) {
    dice = 0x1234567 + round;
    for (int i = 0; i < 2; i++) memcpy((void *)AREAS[i], pristine[i ^ round % 2], AREA_SIZE);
    for (int i = 0; i < 16; i++) registers[i] = roll();
    registers[4] = STACK_POINTER;
    flags = (roll() & STATUS_FLAGS) | (stepping ? TRAP_FLAG : 0);
    for (int i = 0; i < SAVE_SIZE / 8; i++) ((u64 *)vectors)[i] = roll();
    memset(vectors + HEADER_OFFSET, 0, HEADER_SIZE);
    unsigned enabled;
    __asm__("xgetbv" : "=a"(enabled) : "c"(0) : "rdx");
    vectors[HEADER_OFFSET] = enabled & PARTS & ~(1 << X87);
    *(uint32_t *)(vectors + 24) = 0x1f80; /* MXCSR, with all exceptions masked */
    faults = 0;
}

/* Without the address of the last x87 instruction, and the note of which parts are in use. */
static u64 digest_vectors(void) {
    u64 hash = digest(*(u64 *)vectors << 24, vectors + 24, HEADER_OFFSET - 24);
    return digest(hash, vectors + HEADER_OFFSET + HEADER_SIZE, SAVE_SIZE - HEADER_OFFSET - HEADER_SIZE);
}

int main(int count, char **arguments) {
    NEED_CPU("avx");
    prepare();
    if ((stepping = !strcmp(arguments[1], "stepping")))
        CHECK((journal_file = creat("steps", 0600)) > 0);
    if (!strcmp(arguments[1], "writable"))
        CHECK(!mprotect((void *)code_start, code_end - code_start, PROT_READ | PROT_WRITE | PROT_EXEC));
    if (!strcmp(arguments[1], "ticking")) tick_every(500);
    u64 thread_pointer = 0;
    raw(SYS_arch_prctl, ARCH_GET_FS, (u64)&thread_pointer, 0);

    for (int i = 0; (entry = entries[i / ROUNDS]); i++) {
        randomise(i % ROUNDS);
        raw(SYS_arch_prctl, ARCH_SET_FS, CONSTANTS, 0);
        if (stepping) protect_areas(PROT_NONE);
        enter();
        if (stepping) protect_areas(PROT_READ | PROT_WRITE);
        raw(SYS_arch_prctl, ARCH_SET_FS, thread_pointer, 0);

        ((u64 *)STACK_POINTER)[-1] = 0;
        u64 memory = digest(digest(0, (void *)LOW, AREA_SIZE), (void *)HIGH, AREA_SIZE);
        printf("flags=%lx memory=%lx vectors=%lx faults=%lx", flags & ~TRAP_FLAG, memory,
               digest_vectors(), faults);
        for (int number = 0; number < 16; number++) printf(" r%d=%lx", number, registers[number]);
        puts("");
        fflush(stdout);
    }
    if (stepping) flush_journal();
}
