/* A placement that no machine would take is refused on a simulated one too. */
#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include "../hazard.h"

static int bind(void *start, int mode, unsigned long nodes, int flags) {
    return syscall(SYS_mbind, start, PAGE, mode, &nodes, 64, flags) ? errno : 0;
}

int main(void) {
    char *page = map(2 * PAGE, PROT_READ | PROT_WRITE), *hole = page + PAGE;
    munmap(hole, PAGE);
    unsigned long nodes = 0;
    if (syscall(SYS_get_mempolicy, NULL, &nodes, 64, NULL, MPOL_F_MEMS_ALLOWED)) return UNSUPPORTED;
    unsigned long last = 1ul << (63 - __builtin_clzl(nodes));
    CHECK(bind(page, MPOL_BIND, last, 0) == 0);
    CHECK(bind(page, MPOL_BIND, 0, 0) == EINVAL);
    CHECK(bind(page, MPOL_BIND, 1ul << 62, 0) == EINVAL);
    CHECK(bind(page, MPOL_DEFAULT, last, 0) == EINVAL);
    CHECK(bind(page, 99, last, 0) == EINVAL);
    CHECK(bind(page, MPOL_BIND, last, 1 << 20) == EINVAL);
    CHECK(bind(hole, MPOL_BIND, last, 0) == EFAULT);
    CHECK(syscall(SYS_set_mempolicy, MPOL_INTERLEAVE, NULL, 0) && errno == EINVAL);
    work();
}
