// Touches pages on demand, so that a test knows every page fault of the region.
// Each line of input is a letter and a count of pages; each is answered with a line "tid address".
//   m: the main thread touches   o: a thread as old as the process   n: a new thread
//   f: a forked child            s: spin for so many ms of CPU, with a mark in r12
//   c: start threads without end, until the next line
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, REGION = 1 << 30 };
static char *next;
static long count;
static sem_t go, done;

static void answer(void) {
    printf("%d %lu\n", gettid(), (unsigned long)next);
    fflush(stdout);
}

static void *touch(void *unused) {
    for (long page = 0; page < count; page++) ((volatile char *)next)[page * PAGE + 8] = 1;
    answer();
    return unused;
}

static void *serve(void *unused) {
    while (sem_wait(&go) == 0) touch(0), sem_post(&done);
    return unused;
}

static void *doze(void *unused) { return usleep(200), unused; }

static void spin(void) {
    for (clock_t end = clock() + count * (CLOCKS_PER_SEC / 1000); clock() < end;)
        __asm__ volatile("mov $0x1234abcd, %%r12; mov $1000000, %%ecx; 1: dec %%ecx; jnz 1b"
                         ::: "r12", "rcx", "cc");
    answer();
}

int main(void) {
    pthread_t thread;
    char letter;
    next = mmap(0, REGION, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    madvise(next, REGION, MADV_NOHUGEPAGE);
    sem_init(&go, 0, 0), sem_init(&done, 0, 0);
    pthread_create(&thread, 0, serve, 0);
    answer();
    for (; scanf(" %c %ld", &letter, &count) == 2; next += count * PAGE) {
        if (letter == 'm') touch(0);
        if (letter == 's') spin();
        if (letter == 'o') sem_post(&go), sem_wait(&done);
        if (letter == 'n') pthread_create(&thread, 0, touch, 0), pthread_join(thread, 0);
        if (letter == 'f' && (fork() ? wait(0) < 0 : !touch(0))) _exit(0);
        if (letter == 'c')
            for (answer(); !poll(&(struct pollfd){0, POLLIN, 0}, 1, 0); pthread_join(thread, 0))
                pthread_create(&thread, 0, doze, 0);
    }
}
