/* More threads in all than a profiler could keep buffers for. */
#include "../hazard.h"

enum { WAVES = 60, THREADS = 10 };

int main(void) {
    for (int wave = 0; wave < WAVES; wave++) {
        pthread_t threads[THREADS];
        for (long i = 0; i < THREADS; i++) threads[i] = start(work_in_thread, (void *)i);
        for (long i = 0; i < THREADS; i++) CHECK(join(threads[i]) == (void *)i);
    }
}
