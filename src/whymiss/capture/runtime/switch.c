/* Switches between the program's registers and stack and the runtime's.
 *
 * Translated code keeps the ring's cursor in r10 and uses r11 as scratch. The program's values of
 * those two stay in the context. */
#include "runtime.h"

#define ORDINARY_FLAGS 0xad7 /* the six of status, and the two that are always set */

#define TEXT(macro) QUOTED(macro)
#define QUOTED(text) #text
#define LABEL(name) ".globl " #name "\n.hidden " #name "\n" #name ":\n"
#define AT(field) "%gs:" CONTEXT_##field
#define REGISTER(number) AT(REGISTERS) " + 8 * " #number

#define EACH_SHARED_REGISTER(act) \
    act(rax, 0) act(rcx, 1) act(rdx, 2) act(rbx, 3) act(rbp, 5) act(rsi, 6) act(rdi, 7) \
    act(r8, 8) act(r9, 9) act(r12, 12) act(r13, 13) act(r14, 14) act(r15, 15)
#define SAVE(name, number) "mov %" #name ", " REGISTER(number) "\n"
#define RESTORE(name, number) "mov " REGISTER(number) ", %" #name "\n"
#define PUSH_AT_INDEX(name, number) "mov %" #name ", 8 * " #number "(%rsp)\n"

#define LOAD_SYSTEM_CALL /* from the struct at rdi */ \
    "mov (%rdi), %rax\n" \
    "mov 16(%rdi), %rsi\n" \
    "mov 24(%rdi), %rdx\n" \
    "mov 32(%rdi), %r10\n" \
    "mov 40(%rdi), %r8\n" \
    "mov 48(%rdi), %r9\n" \
    "mov 8(%rdi), %rdi\n"

__asm__(
    /* The loader calls this before any other constructor. It returns in translated code. */
    ".section .init_array, \"aw\"\n"
    ".quad constructor\n"
    ".text\n"
    LABEL(constructor)
    "sub $136, %rsp\n"
    EACH_SHARED_REGISTER(PUSH_AT_INDEX)
    "lea 136(%rsp), %rax\n"
    PUSH_AT_INDEX(rax, 4)
    "mov %rsp, %rdi\n"
    "mov %rdx, %rsi\n"
    "call take_control\n"
    "add $136, %rsp\n"
    "ret\n"

    /* Translated code jumps here with a gate's address in r11. */
    LABEL(enter_runtime)
    SAVE(rsp, 4)
    "mov " AT(STACK) ", %rsp\n"
    "pushfq\n"
    "popq " AT(FLAGS) "\n"
    "cld\n"
    EACH_SHARED_REGISTER(SAVE)
    "mov %r10, " AT(CURSOR) "\n"
    "mov " AT(SELF) ", %rdi\n"
    "mov %r11, %rsi\n"
    "call pass_gate\n"
    "mov %rax, %rdi\n"

    LABEL(switch_to_program)
    "mov %rdi, " AT(NEXT) "\n"
    "mov " AT(CURSOR) ", %r10\n"
    "mov " AT(FLAGS) ", %rax\n"
    "test $~" TEXT(ORDINARY_FLAGS) ", %eax\n"
    "jnz 2f\n"
    /* popfq is slow. The addition overflows just if the overflow flag is in al. */
    "rol $8, %ax\n"
    "add $0x78, %al\n"
    "sahf\n"
    "1:\n"
    EACH_SHARED_REGISTER(RESTORE)
    RESTORE(rsp, 4)
    "jmp *" AT(NEXT) "\n"
    "2: push %rax\n"
    "popfq\n"
    "jmp 1b\n"

    LABEL(after_sigreturn)
    "lea dispatch(%rip), %rdi\n"
    LABEL(on_runtime_stack)
    "mov " AT(STACK) ", %rsp\n"
    "cld\n"
    "mov %rdi, %rax\n"
    "mov " AT(SELF) ", %rdi\n"
    "call *%rax\n"

    /* The next two run on the program's stack, so that the kernel builds signal frames where the
     * program expects them. A signal that comes before the window is deferred, and the check
     * inside the window then keeps the thread from blocking with it held back. */
    LABEL(call_on_program_stack)
    "push %rbx\n"
    "mov %rsp, %rbx\n"
    LOAD_SYSTEM_CALL
    RESTORE(rsp, 4)
    LABEL(call_window)
    "cmpq $0, " AT(DEFERRED) "\n"
    "jne 2f\n"
    LABEL(call_instruction)
    "syscall\n"
    LABEL(call_returned)
    "mov %rbx, %rsp\n"
    "1: pop %rbx\n"
    "ret\n"
    "2: mov %rbx, %rsp\n"
    "mov $" TEXT(NOT_STARTED) ", %rax\n"
    "jmp 1b\n"

    LABEL(release_on_program_stack)
    "mov %rsp, %r8\n"
    "mov $" TEXT(__NR_rt_sigprocmask) ", %eax\n"
    "mov $" TEXT(SIG_UNBLOCK) ", %edi\n"
    "mov " AT(SELF) ", %rsi\n"
    "add $" CONTEXT_DEFERRED ", %rsi\n"
    "xor %edx, %edx\n"
    "mov $8, %r10d\n"
    RESTORE(rsp, 4)
    "syscall\n"
    LABEL(signals_released)
    "movq $0, " AT(DEFERRED) "\n"
    "mov %r8, %rsp\n"
    "ret\n"

    LABEL(sigreturn_from)
    "mov %rdi, %rsp\n"
    LABEL(catcher_restorer)
    "mov $" TEXT(__NR_rt_sigreturn) ", %eax\n"
    "syscall\n"

    /* The child starts on its own runtime stack, still with its parent's gs. */
    LABEL(clone_onto)
    "push %rbx\n"
    "mov %rsi, %rbx\n"
    LOAD_SYSTEM_CALL
    "syscall\n"
    "test %rax, %rax\n"
    "jz 1f\n"
    "pop %rbx\n"
    "ret\n"
    "1: mov %rbx, %rdi\n"
    "call begin_child\n"

    /* Another thread may take the stack as soon as the claim is cleared. */
    LABEL(exit_thread)
    "movl $0, (%rsi)\n"
    "mov $" TEXT(__NR_exit) ", %eax\n"
    "syscall\n");
