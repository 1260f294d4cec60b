/* Spends about equal time on dependent loads from variables of each kind. With an argument, it says
 * "ready" and goes on until its input ends. */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SLOTS = 1 << 17, ROWS = 64 };
#define CALLED __attribute__((noipa))

struct slot { long next, unused; };
struct mesh { int size; struct slot *cells; };

static struct slot fixed[SLOTS];
struct slot **rows;
static volatile long sink;

static double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static CALLED void chase(struct slot *slots, long count, double seconds)
{
    for (long at = 0; at < count; at++)
        slots[at].next = (at * 40501 + 12345) % count;
    long at = 0;
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        for (int step = 0; step < 20000; step++)
            at = slots[at].next;
    sink = at;
}

static CALLED void short_lived(double seconds)
{
    struct slot *first = malloc(60000);
    chase(first, 2048, seconds);
    free(first);
    struct slot *second = malloc(60000); /* at the same address */
    chase(second, 2048, 2 * seconds);
    free(second);
}

static struct mesh *const *shared;

static void *go_on(void *unused)
{
    struct pollfd input = {0, POLLIN, 0};
    for (long round = 0; !poll(&input, 1, 0); round++) {
        chase((*shared)->cells, SLOTS, 0.01);
        chase(rows[round % ROWS], 2048, 0.01);
    }
    return unused;
}

int main(int count, char **arguments)
{
    struct slot local[SLOTS];
    struct mesh *mesh = malloc(sizeof *mesh);
    mesh->cells = calloc(SLOTS, sizeof *mesh->cells);
    struct slot *mapped = mmap(NULL, sizeof fixed, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    rows = malloc(ROWS * sizeof *rows);
    for (int row = 0; row < ROWS; row++)
        rows[row] = malloc(2048 * sizeof **rows);
    if (count > 1) {
        static pthread_t thread;
        static struct mesh *grid;
        grid = mesh, shared = &grid;
        pthread_create(&thread, NULL, go_on, NULL);
        puts(arguments[1]), fflush(stdout);
        return pthread_join(thread, NULL);
    }
    chase(fixed, SLOTS, 0.2);
    chase(mesh->cells, SLOTS, 0.2);
    chase(local, SLOTS, 0.2);
    short_lived(0.1);
    if (fork())
        wait(NULL);
    else
        chase(mapped, SLOTS, 0.2), _exit(0);
    return !mesh->cells;
}
