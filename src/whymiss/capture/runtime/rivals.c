/* Of the libraries that ask to be initialised first, glibc obliges the last that it loads. Until
 * 2.34 that is libpthread, and the runtime's constructor then comes after every other library's.
 * So where there is such a rival, the runtime takes control as it is relocated. */
#include <linux/elf.h>

#include "runtime.h"

enum { FLAGS_1 = 0x6ffffffb, INIT_FIRST = 0x20 }; /* DT_FLAGS_1, DF_1_INITFIRST */

extern u64 *const __libc_stack_end __attribute__((weak, visibility("default")));

/* The loader calls the resolver of an indirect function that data refers to. */
__asm__(".type when_relocated, @gnu_indirect_function\n"
        "when_relocated:\n"
        "push %rax\n"
        "call environment_if_rivalled\n"
        "pop %rdx\n"
        "mov %rax, %rdx\n"
        "test %rax, %rax\n"
        "jnz constructor\n"
        "ret\n"
        ".pushsection .data\n"
        ".balign 8\n"
        ".quad when_relocated\n"
        ".popsection\n");

char **environment_if_rivalled(void)
{
    int claimants = 0;
    for (const struct module *module = first_module(); module; module = module->next)
        for (const Elf64_Dyn *entry = module->dynamic; entry && entry->d_tag; entry++)
            claimants += entry->d_tag == FLAGS_1 && entry->d_un.d_val & INIT_FIRST;
    u64 *stack = claimants > 1 && &__libc_stack_end ? __libc_stack_end : 0;
    return stack ? (char **)stack + 1 + stack[0] + 1 : 0; /* past the count and the arguments */
}
