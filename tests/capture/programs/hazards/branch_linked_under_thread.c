/* Threads race through cold branches, so a translator links code that another thread is running. */
#include "../hazard.h"

enum { THREADS = 4, ROUNDS = 16, BRANCHES = 500 };

volatile long taken;
static pthread_barrier_t together;
long run_branches(long round);

/* The nth branch tests bit n % 4 of `round`, so new paths open for the first nine rounds. */
ASSEMBLY(run_branches,
         "xor %eax, %eax\n"
         ".set n, 0\n"
         ".rept 500\n"
         "test $1 << (n % 4), %edi\n"
         "jz 1f\n"
         "inc %rax\n"
         "mov %rax, taken(%rip)\n"
         "1:\n"
         ".set n, n + 1\n"
         ".endr\n"
         "ret");

static void *race(void *unused) {
    long sum = 0;
    pthread_barrier_wait(&together);
    for (long round = 0; round < 20 * ROUNDS; round++) sum += run_branches(round / 20);
    CHECK(sum == 20 * ROUNDS * BRANCHES / 2);
    expect("taken", 0, sum);
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&together, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) threads[i] = start(race, NULL);
    for (int i = 0; i < THREADS; i++) join(threads[i]);
}
