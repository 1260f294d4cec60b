/* Ways to be placed well or badly. Each thread sweeps `data` again and again, a line at a time.
 *
 * Usage: placements NAME THREADS [SWEEPS] */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINE = 8, PART = 128 * 1024 / sizeof(long), MOST_THREADS = 8, PHASES = 3 };
enum { ODD = 101 * LINE, BLOCK = PART / 8 };

static long data[MOST_THREADS * PART] __attribute__((aligned(4096)));
static pthread_barrier_t barrier;
static const char *name;
static long threads, sweeps;
static int line = -1; /* to the other program */

static int is(const char *wanted) { return !strcmp(name, wanted); }

static void fill(long first, long count)
{
    for (long i = first; i < first + count; i += LINE)
        data[i] = i;
}

/* A replay interleaves processes as they were recorded, so they must not drift apart. */
static void keep_in_step(void)
{
    char byte = 0;
    if (line >= 0 && (write(line, &byte, 1) != 1 || read(line, &byte, 1) != 1))
        exit(1);
}

/* Blocks of four pages are dealt out to the threads in turn, and each reads its own at random. */
static long gather(long self, unsigned long random)
{
    long sum = 0;
    for (long count = 0; count < PART / LINE; count++) {
        random = random * 6364136223846793005 + 1442695040888963407;
        long word = (random >> 33) % PART;
        sum += data[(word / BLOCK * threads + self) * BLOCK + word % BLOCK];
    }
    return sum;
}

static void *work(void *argument)
{
    long self = (long)argument, sum = 0;
    int is_shared = is("shared") || is("two-programs");
    if (is("handed-over")) /* each fills the part of another, and no part begins on a page */
        fill((self + 3) % threads * (PART - ODD), PART - ODD);
    else if (!is_shared && !is("serial-touch") && !is("scattered"))
        fill(self * PART, PART);
    else if (!self)
        fill(0, is_shared ? 9 * PART / 2 : threads * PART);
    pthread_barrier_wait(&barrier);
    for (long sweep = 0; sweep < sweeps; sweep++) {
        long first = self * PART;
        if (is("moving-phases"))
            first = (self + sweep * PHASES / sweeps * 3) % threads * PART;
        else if (is_shared) /* all read all of it, but none in step with another */
            first = (self * 8 / threads + 2 * sweep) % 8 * PART / 2;
        const volatile long *words = data + first;
        if (is("scattered"))
            sum += gather(self, sweep);
        else if (is("handed-over"))
            for (long i = -self * ODD; i < PART - (self + 1) * ODD; i += LINE)
                sum += words[i];
        else
            for (long i = 0; i < PART; i += LINE)
                sum += words[i];
        if (!self)
            keep_in_step();
        if (sweep % 3 == 2)
            pthread_barrier_wait(&barrier);
    }
    return (void *)sum;
}

static void start(pthread_t *others)
{
    pthread_barrier_init(&barrier, 0, threads);
    for (long thread = 1; thread < threads; thread++)
        pthread_create(&others[thread], 0, work, (void *)thread);
}

int main(int count, char **words)
{
    name = words[1];
    threads = atol(words[2]);
    sweeps = count > 3 ? atol(words[3]) : 150;
    pthread_t others[MOST_THREADS];
    start(others);
    int ends[2];
    pid_t child = is("two-programs") && !socketpair(AF_UNIX, SOCK_STREAM, 0, ends) ? fork() : -1;
    if (child >= 0)
        line = ends[!child];
    if (!child)
        start(others);
    work(0);
    for (long thread = 1; thread < threads; thread++)
        pthread_join(others[thread], 0);
    if (child > 0)
        waitpid(child, 0, 0);
}
