/* Sends the calls of a function to its replacement, and the replacement's calls to the original.
 *
 * Where a compiler sees all that a function does, its callers may keep values in the registers that
 * it leaves alone, and may leave the stack unaligned (gcc's -fipa-ra and -fipa-stack-alignment). The
 * replacement of such a function runs below a shelter for the registers, with its stack arguments
 * copied. */
#include <cpuid.h>

#include "runtime.h"

#define STACK_ARGUMENTS 512 /* bytes */
#define VECTOR_STATE 0xe6   /* the components of xsave that hold vectors and masks */
#define ZMM_COMPONENT 6

struct __attribute__((aligned(64))) vectors { /* xsave's standard format, up to AVX-512 */
    char x87[24];
    uint32_t mxcsr;
    char more_x87[132], xmm[16][16], spare[96];
    u64 in_use, header[7];
    char ymm[16][16], rest[1856];
};

struct shelter {
    u64 return_address;
    char arguments[STACK_ARGUMENTS];
    u64 registers[16], unwritten;
    struct vectors *vectors;
};

static u64 zmm_offset; /* 0 without AVX-512 */

/* cpuid takes microseconds in a virtual machine. */
static bool has_xsave(void)
{
    static int answer;
    if (!LOAD(answer)) {
        unsigned a, b = 0, c = 0, d;
        bool has = __get_cpuid(1, &a, &b, &c, &d) && c & bit_OSXSAVE;
        zmm_offset = has && __get_cpuid_count(0xd, ZMM_COMPONENT, &a, &b, &c, &d) ? b : 0;
        STORE(answer, has ? 1 : -1);
    }
    return answer > 0;
}

static void save_vectors(struct vectors *vectors)
{
    memset(&vectors->in_use, 0, sizeof vectors->in_use + sizeof vectors->header);
    __asm__ volatile("xsave %0" : "+m"(*vectors) : "a"(VECTOR_STATE), "d"(0));
}

static void restore_vectors(struct vectors *saved, u64 unwritten)
{
    struct vectors now;
    save_vectors(&now);
    for (int number = 0; number < 2; number++) {
        if (unwritten >> (RESULT_XMM0 + number) & 1)
            continue;
        u64 zmm = zmm_offset + 32 * number;
        memcpy(saved->xmm[number], now.xmm[number], 16);
        memcpy(saved->ymm[number], now.ymm[number], 16);
        memcpy((char *)saved + zmm, (char *)&now + zmm, zmm_offset ? 32 : 0);
        saved->in_use |= now.in_use;
    }
    saved->mxcsr = now.mxcsr;
    __asm__ volatile("xrstor %0" : : "m"(*saved), "a"(VECTOR_STATE), "d"(0));
}

static void leave_shelter(struct thread *thread)
{
    u64 *r = thread->context.registers, rax = r[RAX], rdx = r[RDX];
    u64 popped = thread->is_bare ? 8 : 0;
    const struct shelter *shelter = (void *)(r[RSP] - popped);
    if (has_xsave())
        restore_vectors(shelter->vectors, shelter->unwritten);
    memcpy(r, shelter->registers, sizeof shelter->registers);
    r[RSP] += popped;
    r[RAX] = shelter->unwritten >> RESULT_RAX & 1 ? r[RAX] : rax;
    r[RDX] = shelter->unwritten >> RESULT_RDX & 1 ? r[RDX] : rdx;
}

static void enter_shelter(struct thread *thread, u64 unwritten)
{
    u64 *r = thread->context.registers, sp = r[RSP];
    struct vectors *vectors = (void *)((sp - sizeof *vectors) & -64ul);
    struct shelter *shelter = (void *)((((u64)vectors - sizeof *shelter) & -16ul) - 8);
    u64 size = offsetof(struct shelter, registers), in_page = PAGE_SIZE - sp % PAGE_SIZE;
    memcpy(shelter, (void *)sp, size <= in_page || is_readable((char *)sp + size) ? size : in_page);
    memcpy(shelter->registers, r, sizeof shelter->registers);
    shelter->unwritten = unwritten;
    shelter->vectors = vectors;
    if (has_xsave())
        save_vectors(vectors);
    r[RSP] = (u64)shelter;
    if (!watch_return(thread, leave_shelter))
        r[RSP] = sp;
}

void replaced_function_entered(struct thread *thread, u64 index)
{
    if (thread->original_sp == thread->context.registers[RSP]) {
        thread->original_sp = 0;
        return;
    }
    enclosing_watch(thread);
    if (HEADER->shelters[index])
        enter_shelter(thread, HEADER->shelters[index]);
    thread->context.pc = HEADER->replacements[index];
    dispatch(thread);
}

noreturn void go_to_original(struct thread *thread)
{
    thread->original_sp = thread->context.registers[RSP];
    thread->context.pc -= ORIGINAL;
    dispatch(thread);
}
