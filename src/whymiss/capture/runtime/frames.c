/* Finds the calls under way in bare code, which records none, from the stack itself. */
#include "runtime.h"

#define LARGE_FRAME (64 * KIB)

static const struct rule *rule_after(struct thread *thread, u64 pc)
{
    const struct rule *rules = (void *)(ARENA + RULES_OFFSET);
    for (u64 index = pc % RULE_ENTRIES; LOAD(rules[index].pc); index = (index + 1) % RULE_ENTRIES)
        if (rules[index].pc == pc)
            return &rules[index];
    return &rules[ask(thread, REQUEST_RULE, pc, 0, 0)[0]];
}

/* Assembly with wrong unwind information must not make the runtime fault. */
static bool is_on_stack(u64 address, u64 sp)
{
    return address >= sp && (address - sp < LARGE_FRAME || is_readable((void *)address));
}

static u64 read_clue(struct thread *thread, const u64 *place)
{
    return (thread->clues[thread->clue_count++] = (struct clue){place, *place}).value;
}

/* False if it has had to stop at a frame that is found from rbx. */
static bool climb(struct thread *thread, const struct rule *rule, u64 most)
{
    u64 sp = thread->context.registers[RSP];
    const u64 *bp_place = &thread->context.registers[RBP];
    thread->clue_count = 0;
    while (rule->base != BASE_NONE && thread->frame_count < most) {
        if (rule->base == BASE_BX)
            return false;
        u64 base = rule->base == BASE_SP ? sp : read_clue(thread, bp_place);
        u64 cfa = base + rule->offset;
        if (rule->base == BASE_BP_INDIRECT)
            cfa = is_on_stack(cfa, sp) ? read_clue(thread, (u64 *)cfa) : 0;
        if (!cfa || !is_on_stack(cfa - 8, sp))
            break;
        if (rule->base == BASE_BP_INDIRECT)
            bp_place = (u64 *)base;
        else if (rule->saved_bp)
            bp_place = (u64 *)(cfa + rule->saved_bp);
        sp = cfa;
        uint32_t function = rule->function;
        rule = rule_after(thread, read_clue(thread, (u64 *)(cfa - 8)) ?: 1);
        thread->frames[thread->frame_count++] = (struct frame){cfa - 8, rule->site, function};
    }
    return true;
}

/* From the context's pc, innermost first. */
bool unwind(struct thread *thread, u64 most)
{
    thread->frame_count = 0;
    return climb(thread, rule_after(thread, thread->context.pc + 1), most);
}

/* The context's pc is a return address, and the call that has just ended comes first. */
void unwind_return(struct thread *thread, u64 most)
{
    const struct rule *rule = rule_after(thread, thread->context.pc);
    thread->frames[0] = (struct frame){thread->context.registers[RSP] - 8, rule->site, 0};
    thread->frame_count = 1;
    climb(thread, rule, most);
}

void emit_frames(struct thread *thread)
{
    emit_detail(thread, DETAIL_NO_FRAMES, 0, 0);
    for (u64 index = thread->frame_count; index--;)
        emit_frame(thread, thread->frames[index]);
}

void emit_frame(struct thread *thread, struct frame frame)
{
    emit_detail(thread, DETAIL_CALLER, frame.site, frame.sp);
    if (frame.function)
        emit_detail(thread, DETAIL_CALLEE, frame.function, frame.sp);
}
