/* Gives huge pages to an implicit binary tree of 256 MiB that is descended from its root.
 *
 * kind: tlb
 * object: tree
 * what-if: huge-pages tree
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { NODES = 1 << 25, DESCENTS = 300000 };

int main(void) {
    uint64_t *tree = aligned_alloc(2 << 20, NODES * sizeof *tree), key = 1;
#ifdef FIXED
    madvise(tree, NODES * sizeof *tree, MADV_HUGEPAGE);
#endif
    for (uint64_t node = 0; node < NODES; node++) tree[node] = node * 0x9E3779B97F4A7C15u;
    for (int descent = 0; descent < DESCENTS; descent++) {
        uint64_t node = 1;
        while (node < NODES) node = 2 * node + ((tree[node] * key) >> 63);
        key = (key + 2 * node) * 6364136223846793005u;
    }
    printf("%lu\n", key);
}
