/* A debugger finds its child where it has put a breakpoint. */
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#include "../hazard.h"

static NOINLINE void landmark(void) { __asm__ volatile(""); }

static long next_stop(pid_t child) {
    int status;
    struct user_regs_struct registers;
    CHECK(waitpid(child, &status, 0) == child);
    if (!WIFSTOPPED(status)) exit(WEXITSTATUS(status));
    CHECK(WSTOPSIG(status) == SIGTRAP && !ptrace(PTRACE_GETREGS, child, 0, &registers));
    return registers.rip;
}

int main(int count, char **arguments) {
    if (count > 1) { /* it says where the landmark is, and stops */
        __asm__ volatile("int3" : : "a"(landmark));
        landmark();
        return 1;
    }
    pid_t child = fork();
    if (!child) {
        if (!ptrace(PTRACE_TRACEME, 0, 0, 0)) execl(arguments[0], arguments[0], "child", NULL);
        _exit(UNSUPPORTED);
    }
    next_stop(child);
    ptrace(PTRACE_CONT, child, 0, 0);
    next_stop(child);
    long address = ptrace(PTRACE_PEEKUSER, child, offsetof(struct user, regs.rax), 0);
    ptrace(PTRACE_POKETEXT, child, address, 0xcc);
    ptrace(PTRACE_CONT, child, 0, 0);
    CHECK(next_stop(child) == address + 1);
    kill(child, SIGKILL);
    CHECK(status_of(child) == 128 + SIGKILL);
    work();
}
