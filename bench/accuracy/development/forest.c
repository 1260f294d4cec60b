/* Parts the parents of a union-find forest from the names of its members.
 *
 * kind: unused_bytes
 * object: members
 * what-if: split members hot=parent
 */
#include <stdio.h>

enum { COUNT = 300000, QUERIES = 3000000 };

struct member {
    int parent;
#ifndef FIXED
    char name[60];
#endif
};

static struct member members[COUNT];

__attribute__((noinline)) static int root(int at) {
    while (members[at].parent != at) at = members[at].parent;
    return at;
}

int main(void) {
    unsigned long state = 1, sum = 0;
    for (int i = 0; i < COUNT; i++) {
        state = state * 6364136223846793005u + 1;
        members[i].parent = i < 1000 ? i : (state >> 33) % i;
    }
    for (int i = 0; i < QUERIES; i++) {
        state = state * 6364136223846793005u + 1;
        sum += root((state >> 33) % COUNT);
    }
    printf("%lu\n", sum);
}
