/* Operands that are implicit, that look like memory and are not, or that leave few registers free. */
#include "../hazard.h"

ALIGNED(64) long pair[2], bytes[32], stacked, unread, high_byte;
long run(void);

ASSEMBLY(run,
         "push %rbx\n"
         "xor %eax, %eax\n"
         "xor %edx, %edx\n"
         "mov $5, %ebx\n"
         "mov $6, %ecx\n"
         "lock cmpxchg16b pair(%rip)\n"
         "lea bytes(%rip), %rbx\n"
         "movb $9, 200(%rbx)\n"
         "mov $200, %al\n"
         "xlat\n"
         "mov %al, %ah\n"
         "mov %ah, high_byte(%rip)\n"
         "push pair + 8(%rip)\n"
         "pop stacked(%rip)\n"
         "lea unread(%rip), %rcx\n"
         "nopl (%rcx)\n"
         "enter $16, $0\n"
         "leave\n"
         "mov pair(%rip), %rax\n"
         "add stacked(%rip), %rax\n"
         "add high_byte(%rip), %rax\n"
         "pop %rbx\n"
         "ret");

int main(void) {
    CHECK(run() == 5 + 6 + 9);
    expect("pair", 3, 1);
    expect("bytes", 1, 1);
    expect("stacked", 1, 1);
    expect("high_byte", 1, 1);
    expect("unread", 0, 0);
}
