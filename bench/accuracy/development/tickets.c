/* Pads the spin locks of two threads, each of which takes only its own.
 *
 * kind: false_sharing
 * object: desks
 * what-if: pad-elements desks to=128
 */
#include <omp.h>
#include <stdatomic.h>
#include <stdio.h>

#ifdef FIXED
#define APART _Alignas(128)
#else
#define APART
#endif

enum { TICKETS = 3000000 };

static _Alignas(128) struct desk {
    APART atomic_int is_taken;
    int served;
} desks[2];

int main(void) {
#pragma omp parallel num_threads(2)
    {
        struct desk *desk = desks + omp_get_thread_num();
        for (int i = 0; i < TICKETS; i++) {
            while (atomic_exchange(&desk->is_taken, 1)) continue;
            desk->served++;
            atomic_store_explicit(&desk->is_taken, 0, memory_order_release);
        }
    }
    printf("%d\n", desks[0].served + desks[1].served);
}
