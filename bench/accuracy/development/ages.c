/* Parts one counter from leases of 64 bytes, 4 MB in all.
 *
 * kind: unused_bytes
 * object: leases
 * what-if: split leases hot=age
 */
#include <stdio.h>

enum { COUNT = 65001, ROUNDS = 600 };

struct lease {
    long age;
#ifndef FIXED
    char key[56];
#endif
};

static struct lease leases[COUNT];

__attribute__((noinline)) static void tick(long seconds) {
    for (int i = 0; i < COUNT; i++) leases[i].age += seconds;
}

int main(void) {
    for (int round = 0; round < ROUNDS; round++) tick(round);
    printf("%ld\n", leases[COUNT / 2].age);
}
