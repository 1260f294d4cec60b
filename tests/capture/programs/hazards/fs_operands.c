/* Thread-local data, addressed from `fs` in every form, in two threads. */
#include "../hazard.h"

__thread long slots[8];
__thread void (*callback)(void) = work;

static void *run(void *value) {
    long result, offset;
    __asm__ volatile("mov $slots@tpoff, %[offset]\n"
                     "mov %[value], %%fs:slots@tpoff\n"
                     "mov %[value], %%fs:8(%[offset])\n"
                     "mov %[value], %%fs:slots@tpoff(,%[two],8)\n"
                     "addq $1, %%fs:(%[offset],%[two],8)\n"
                     "mov %%fs:16(%[offset]), %[result]"
                     : [result] "=r"(result), [offset] "=&r"(offset)
                     : [value] "r"(value), [two] "r"(2l) : "memory", "cc");
    CHECK(result == (long)value + 1);
    expect("slots", 2, 4);
    return NULL;
}

void call_back(void);
ASSEMBLY(call_back, "push %rax\ncall *%fs:callback@tpoff\npop %rax\njmp *%fs:callback@tpoff");

int main(void) {
    run((void *)10);
    join(start(run, (void *)20));
    call_back();
}
