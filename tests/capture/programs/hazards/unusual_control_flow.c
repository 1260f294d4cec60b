/* Transfers of control that compilers seldom emit. */
#include "../hazard.h"

long own_address(void), return_as_jump(void), pop_arguments(void), call_from_stack(void);
long after_system_call(void), skip_prefix(long skip);
volatile long counter;

ASSEMBLY(own_address, "call 1f\n1: pop %rax\nret");
ASSEMBLY(return_as_jump, "lea 1f(%rip), %rax\npush %rax\nret\nud2\n1: mov $2, %eax\nret");
ASSEMBLY(pop_arguments, "push $3\npush $0\ncall 1f\nret\n1: mov 16(%rsp), %rax\nret $16");
ASSEMBLY(call_from_stack,
         "lea 1f(%rip), %rax\npush %rax\ncall *(%rsp)\npop %rcx\nret\n1: mov $4, %eax\nrep ret");
ASSEMBLY(after_system_call, "mov $39, %eax\nsyscall\nmov %rcx, %rax\nret");
ASSEMBLY(skip_prefix, "test %edi, %edi\njnz 1f\nlock\n1: incq counter(%rip)\nret");

int main(void) {
    CHECK(own_address() == (long)own_address + 5);
    CHECK(return_as_jump() == 2);
    CHECK(pop_arguments() == 3);
    CHECK(call_from_stack() == 4);
    CHECK(after_system_call() == (long)after_system_call + 7);
    skip_prefix(0);
    skip_prefix(1);
    expect("counter", 2, 2);
}
