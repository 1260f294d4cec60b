/* Parallel regions, barriers and tasks. */
#include "../hazard.h"

int main(void) {
    long sum = 0;
#pragma omp parallel num_threads(4)
    {
#pragma omp for schedule(dynamic) reduction(+ : sum)
        for (int i = 0; i < 100; i++) sum += i, store_to_witness();
#pragma omp task
        work();
    }
    CHECK(sum == 4950);
    expect("witness", 0, 100 * STORES);
}
