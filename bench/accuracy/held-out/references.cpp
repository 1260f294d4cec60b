/* Pads two reference counts, each of which only one thread changes, atomically.
 *
 * kind: false_sharing
 * object: owners
 * what-if: pad-elements owners to=128
 */
#include <atomic>
#include <cstdio>
#include <omp.h>

constexpr int USES = 3000000;

struct Owner {
    std::atomic<long> count;
#ifdef FIXED
    char padding[120];
#endif
};

alignas(128) static Owner owners[2];

int main() {
    unsigned long total = 0;
#pragma omp parallel num_threads(2) reduction(+ : total)
    {
        Owner &own = owners[omp_get_thread_num()];
        for (int use = 0; use < USES; use++) {
            own.count++;
            for (int turn = 0; turn < 10; turn++) total = total * 31 + use;
            own.count--;
        }
    }
    std::printf("%lu\n", total);
}
