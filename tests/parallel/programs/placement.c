/* Places ranges in several ways, with node argv[1] as the far one. Prints each name and address. */
#include "common.h"

#include <linux/mempolicy.h>
#include <sys/mman.h>

enum { PAGE = 4096, HUGE = 2 << 20, SIZE = 2 * HUGE, MASK_BITS = 64 };

static char *fresh(const char *name) {
    char *start = mmap(NULL, SIZE + HUGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    start += -(unsigned long)start % HUGE;
    printf("%s %lu\n", name, (unsigned long)start);
    return start;
}

static void *touch(void *start) {
    for (long at = 0; at < SIZE; at += PAGE) ((volatile char *)start)[at] = 1;
    return start;
}

static char *bind(char *start, int mode, unsigned long nodes, int flags) {
    CHECK(!syscall(SYS_mbind, start, SIZE, mode, &nodes, MASK_BITS, flags));
    return start;
}

static void set_policy(int mode, unsigned long nodes) {
    CHECK(!syscall(SYS_set_mempolicy, mode, &nodes, MASK_BITS));
}

static char *advise(char *start, int advice) {
    CHECK(!madvise(start, SIZE, advice));
    return start;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    unsigned long far = 1ul << atoi(argv[1]);
    touch(fresh("plain"));
    touch(bind(fresh("bound"), MPOL_BIND, far, 0));
    touch(bind(fresh("preferred"), MPOL_PREFERRED, far, 0));
    touch(bind(fresh("interleaved"), MPOL_INTERLEAVE, far | 1, 0));
    bind(touch(fresh("bound_late")), MPOL_BIND, far, 0);
    bind(touch(fresh("moved")), MPOL_BIND, far, MPOL_MF_MOVE);

    set_policy(MPOL_BIND, far);
    touch(fresh("by_policy"));
    touch(bind(fresh("local"), MPOL_LOCAL, 0, 0));
    pthread_t child;
    CHECK(!pthread_create(&child, NULL, touch, fresh("inherited")) && !pthread_join(child, NULL));
    set_policy(MPOL_DEFAULT, 0);

    touch(advise(fresh("huge"), MADV_HUGEPAGE));
    touch(advise(fresh("small"), MADV_NOHUGEPAGE));
}
