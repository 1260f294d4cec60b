/* One fault for each kind of advice that examples/ lacks. argv[1] names it; "cured" may follow. */
#include <omp.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define CASE __attribute__((noipa)) static void

static int cured;

static uint64_t scramble(uint64_t key) { return key * 0x9E3779B97F4A7C15u >> 24; }

/* Sixteen arrays that start a multiple of 4 KiB apart, read in step. */
#define SIXTEEN(F) F(a) F(b) F(c) F(d) F(e) F(f) F(g) F(h) F(i) F(j) F(k) F(l) F(m) F(n) F(o) F(p)
#define DECLARE(name) static double in_##name[1024] __attribute__((aligned(4096), used));
#define ADD(name) +in_##name[at + (cured ? 8 * (#name[0] - 'a') : 0)]
SIXTEEN(DECLARE)
static volatile double sum;

CASE arrays(void) {
    for (int round = 0; round < 200; round++)
        for (long at = 0; at < 512; at++) sum = SIXTEEN(ADD);
}

/* Each loop uses another quarter of the struct, so no split in two would help. */
struct body { double x[2], v[2], f[2], m[2]; };
static struct body bodies[1 << 18] __attribute__((used));
#define SWEEP(member) \
    CASE sweep_##member(void) { \
        for (long at = 0; at < 1 << 18; at++) bodies[at].member[0] += bodies[at].member[1]; \
    }
SWEEP(x) SWEEP(v) SWEEP(f) SWEEP(m)

CASE members(void) {
    for (int round = 0; round < 3; round++) sweep_x(), sweep_v(), sweep_f(), sweep_m();
}

static volatile double samples[1 << 22];

CASE passes(void) {
    for (int pass = 0; pass < 5; pass++)
        for (long at = 0; at < 1 << 22; at++) samples[at] += pass;
}

static volatile long cells[64][1024] __attribute__((aligned(64)));

CASE cyclic(void) {
    int chunk = cured ? 128 : 1;
#pragma omp parallel
    for (int round = 0; round < 16; round++) {
#pragma omp for schedule(static, chunk) nowait
        for (long at = 0; at < 1024; at++)
            for (int again = 0; again < 20; again++) __atomic_fetch_add(&cells[0][at], 1, 0);
    }
}

CASE columns(void) {
#pragma omp parallel
    for (int round = 0; round < 4000; round++)
        for (int row = 0; row < 8; row++) cells[row][omp_get_thread_num()]++;
}

static struct { volatile long head, tail; } ring __attribute__((aligned(64)));

CASE fields(void) {
#pragma omp parallel num_threads(2)
    for (int step = 0; step < 50000; step++)
        __atomic_fetch_add(omp_get_thread_num() ? &ring.head : &ring.tail, 1, __ATOMIC_RELAXED);
}

static struct { volatile long hits; } scores[8] __attribute__((aligned(64)));

CASE unnamed(void) {
#pragma omp parallel num_threads(2)
    for (int step = 0; step < 50000; step++)
        __atomic_fetch_add(&scores[omp_get_thread_num()].hits, 1, __ATOMIC_RELAXED);
}

static volatile long left __attribute__((section(".data.pair"), aligned(16)));
static volatile long right __attribute__((section(".data.pair")));

CASE neighbours(void) {
#pragma omp parallel num_threads(2)
    for (int step = 0; step < 50000; step++)
        __atomic_fetch_add(omp_get_thread_num() ? &left : &right, 1, __ATOMIC_RELAXED);
}

static long total;

CASE counter(void) {
#pragma omp parallel
    {
        volatile long own = 0;
        for (int step = 0; step < 40000; step++) {
            if (cured) own++;
            else __atomic_fetch_add(&total, 1, __ATOMIC_RELAXED);
        }
        __atomic_fetch_add(&total, own, __ATOMIC_RELAXED);
    }
}

static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;

static void work(long steps) {
    volatile long own = 0;
    while (steps--) own++;
}

CASE queue(void) {
#pragma omp parallel
    for (int step = 0; step < 20; step++) {
        if (cured) work(10000);
        pthread_mutex_lock(&guard);
        if (!cured) work(10000);
        pthread_mutex_unlock(&guard);
    }
}

CASE triangle(void) {
    int chunk = cured ? 1 : 64;
#pragma omp parallel for schedule(static, chunk) num_threads(4)
    for (long row = 0; row < 256; row++) work(50 * row);
}

enum { SLOTS = 1 << 22 };

/* All threads use all of a table that one has filled. */
CASE read_by_all(void) {
    long *table = malloc(SLOTS * sizeof *table);
    for (long slot = 0; slot < SLOTS; slot += 512) table[slot] = slot;
#pragma omp parallel
    for (long step = 0; step < SLOTS / 32; step++)
        (void)((volatile long *)table)[scramble(step * 8 + omp_get_thread_num()) % SLOTS];
    free(table);
}

/* Each line of it is fetched, and then stored to again and again without leaving the caches. */
CASE rewritten(void) {
    volatile long *table = malloc(SLOTS / 8 * sizeof *table);
    for (long slot = 0; slot < SLOTS / 8; slot += 512) table[slot] = slot;
#pragma omp parallel for schedule(static, 64)
    for (long slot = 0; slot < SLOTS / 8; slot++)
        for (int again = 0; again < 2; again++) table[slot]++;
}

CASE far_worker(void) {
    long *table = malloc(SLOTS * sizeof *table);
    for (long slot = 0; slot < SLOTS; slot += 512) table[slot] = slot;
#pragma omp parallel
    if (omp_get_thread_num() == omp_get_num_threads() - 1)
        for (int round = 0; round < 2; round++)
            for (long slot = 0; slot < SLOTS; slot++) ((volatile long *)table)[slot]++;
    free(table);
}

int main(int count, char **words) {
    cured = count > 2;
#define RUN(name) if (!strcmp(words[1], #name)) return name(), 0;
    RUN(arrays) RUN(members) RUN(cyclic) RUN(columns) RUN(fields) RUN(counter) RUN(queue)
    RUN(passes) RUN(triangle) RUN(read_by_all) RUN(neighbours) RUN(far_worker) RUN(rewritten)
    RUN(unnamed)
    return 2;
}
