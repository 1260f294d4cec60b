/* Two threads each chase pointers through half of an array, on the first CPU and on the last.
 *
 * Usage: misplaced MIB SECONDS (good|bad|bound|huge)...
 *
 * Each word is a round with a new array. Unless it is good, the first thread touches all of it.
 * A round ends after the seconds, at SIGUSR1, or once nearly all pages have become local. Before and
 * after, it prints the share that is local by the kernel's account. */
#define _GNU_SOURCE
#include <linux/mempolicy.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, WORDS = PAGE / sizeof(long), HUGE_PAGE = 2 << 20, STEP = 7919 * 8, BATCH = 64 };

static long *array, half;
static int is_good, nodes[2];
static pthread_barrier_t barrier;
static volatile sig_atomic_t is_over;

static long next_of(long index) { return index - index % half + (index + STEP) % half; }

static void fill(long part)
{
    for (long i = part * half; i < (part + 1) * half; i += 8)
        array[i] = next_of(i);
}

static void bind_to(long cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static void *work(void *argument)
{
    long part = (long)argument, index = part * half;
    bind_to(part * (sysconf(_SC_NPROCESSORS_ONLN) - 1));
    syscall(SYS_getcpu, 0, &nodes[part], 0);
    if (is_good || !part)
        fill(part);
    if (!is_good && !part)
        fill(1);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    while (!is_over) {
        for (int step = 0; step < 1000; step++)
            index = array[index];
        array[index + 1]++; /* a write that a move loses would show in the sum */
        array[part * half + 2]++;
    }
    return 0;
}

static double local_share(void)
{
    long pages = 2 * half / WORDS, local = 0;
    for (long first = 0; first < pages; first += BATCH) {
        void *addresses[BATCH];
        int homes[BATCH];
        for (long page = 0; page < BATCH; page++)
            addresses[page] = array + (first + page) * WORDS;
        syscall(SYS_move_pages, 0, BATCH, addresses, 0, homes, 0);
        for (long page = 0; page < BATCH; page++)
            local += homes[page] == nodes[(first + page) * WORDS / half];
    }
    return (double)local / pages;
}

static int is_intact(void)
{
    long writes = array[2] + array[half + 2];
    for (long i = 0; i < 2 * half; i += 8) {
        if (array[i] != next_of(i))
            return 0;
        writes -= array[i + 1];
    }
    return !writes;
}

static void end(int number) { is_over = number; }

static void run(const char *kind, long size, int seconds)
{
    is_good = !strcmp(kind, "good"), is_over = 0;
    half = size / sizeof *array / 2;
    array = aligned_alloc(HUGE_PAGE, size);
    if (!strcmp(kind, "huge"))
        madvise(array, size, MADV_HUGEPAGE);
    if (!strcmp(kind, "bound"))
        syscall(SYS_mbind, array, size, MPOL_BIND, &(long){1}, 2, 0);
    pthread_t threads[2];
    for (long part = 0; part < 2; part++)
        pthread_create(&threads[part], 0, work, (void *)part);
    pthread_barrier_wait(&barrier);
    double first = local_share();
    dprintf(1, "%d %.3f\n", getpid(), first);
    alarm(seconds);
    pthread_barrier_wait(&barrier);
    int may_improve = first < 1 && strcmp(kind, "bound");
    while (!is_over && (!may_improve || local_share() < 0.95))
        usleep(200000);
    is_over = 1;
    for (long part = 0; part < 2; part++)
        pthread_join(threads[part], 0);
    dprintf(1, "%.3f %s\n", local_share(), is_intact() ? "intact" : "damaged");
}

int main(int count, char **words)
{
    bind_to(0); /* or its stack could rightly be moved */
    signal(SIGUSR1, end);
    signal(SIGALRM, end);
    pthread_barrier_init(&barrier, 0, 3);
    for (int word = 3; word < count; word++)
        run(words[word], atol(words[1]) << 20, atoi(words[2]));
}
