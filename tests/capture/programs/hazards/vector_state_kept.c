/* Vector and x87 registers and the rounding mode outlast new code and full buffers. */
#include "../hazard.h"

volatile long target;
void hold(long *kept);

ASSEMBLY(hold,
         "movl $0x7f80, -4(%rsp)\n" /* round towards zero */
         "ldmxcsr -4(%rsp)\n"
         "fldpi\n"
         ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
         "mov $100 + \\n, %eax\nmovq %rax, %xmm\\n\n.endr\n"
         "mov $2000000, %ecx\n"
         "1: mov %rcx, target(%rip)\n"
         "loop 1b\n"
         ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\nmovq %xmm\\n, 8 * \\n(%rdi)\n.endr\n"
         "stmxcsr 128(%rdi)\n"
         "fistpq 136(%rdi)\n"
         "ret");

int main(void) {
    long kept[18] = {0};
    hold(kept);
    for (int n = 0; n < 16; n++) CHECK(kept[n] == 100 + n);
    CHECK(kept[16] == 0x7f80 && kept[17] == 3);
    expect("target", 0, 2000000);
}
