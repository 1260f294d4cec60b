/* Reports the arguments and results of the functions that were asked for. */
#include "runtime.h"

/* The runtime never changes a vector register, so they are still the program's. */
#define VECTOR(number) ({ u64 low; __asm__ volatile("movq %%xmm" #number ", %0" : "=r"(low)); low; })

static void emit_all(struct thread *thread, enum detail detail, const u64 *values, u64 count)
{
    for (u64 number = 0; number < count; number++)
        emit_detail(thread, detail, number, values[number]);
}

static void report_result(struct thread *thread)
{
    const u64 *r = thread->context.registers, result[] = {r[RAX], r[RDX], VECTOR(0), VECTOR(1)};
    emit_all(thread, DETAIL_RESULT, result, COUNT(result));
}

void detailed_function_entered(struct thread *thread)
{
    const u64 *r = thread->context.registers;
    const u64 arguments[] = {r[RDI],    r[RSI],    r[RDX],    r[RCX],    r[R8],
                             r[R9],     VECTOR(0), VECTOR(1), VECTOR(2), VECTOR(3),
                             VECTOR(4), VECTOR(5), VECTOR(6), VECTOR(7)};
    emit_all(thread, DETAIL_ARGUMENT, arguments, COUNT(arguments));
    const struct watch *watch = enclosing_watch(thread);
    if (!watch || watch->sp != r[RSP] || watch->on_return != report_result) /* no tail call */
        watch_recorded_return(thread, report_result);
}
