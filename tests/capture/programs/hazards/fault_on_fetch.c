/* Calls to nowhere, and to memory that is not executable, fault at their targets. */
#include "../hazard.h"

static sigjmp_buf escape;
static void *volatile target;

HANDLER(leave) {
    SAY(1, "code %d\n", info->si_code);
    CHECK(info->si_addr == target && REGISTERS(context)[REG_RIP] == (greg_t)target);
    siglongjmp(escape, 1);
}

static void call(void *address) {
    target = address;
    if (!sigsetjmp(escape, 1)) {
        ((void (*)(void))target)();
        CHECK(!"the call faults");
    }
    work();
}

int main(void) {
    char *data = map(PAGE, PROT_READ | PROT_WRITE);
    *data = '\xc3';
    handle(SIGSEGV, leave, 0);
    call(NULL);
    call((void *)PAGE);
    call(data);
}
