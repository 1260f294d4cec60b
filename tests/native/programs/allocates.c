/* Allocates in every way, and prints each block with the call stack that glibc finds for it. */
#define _GNU_SOURCE
#include <alloca.h>
#include <execinfo.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALLED __attribute__((noipa))

static CALLED void *shown(void *block, size_t size)
{
    void *calls[18];
    int count = backtrace(calls, 18);
    char line[512];
    int length = sprintf(line, "%d %lu %zu", getpid(), (unsigned long)block, size);
    for (int depth = 2; depth < count && depth < 17; depth++) /* from the allocator's caller's */
        length += sprintf(line + length, " %lu", (unsigned long)calls[depth]);
    line[length++] = '\n';
    return write(1, line, length) == length ? block : NULL;
}

static CALLED void every_way(size_t size)
{
    void *aligned = NULL;
    free(shown(malloc(size), size));
    free(shown(calloc(size, 3), 3 * size));
    free(shown(realloc(malloc(1), size + 1), size + 1));
    free(shown(aligned_alloc(64, size + 2), size + 2));
    free(shown(memalign(64, size + 3), size + 3));
    free(shown(valloc(size + 4), size + 4));
    if (!posix_memalign(&aligned, 64, size + 5))
        free(shown(aligned, size + 5));
    munmap(shown(mmap(NULL, size + 6, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size + 6), size);
}

/* Its frame has another size at each call. */
static CALLED void descend(unsigned depth, size_t size)
{
    volatile char *room = alloca(1 + size % 7 * 48);
    room[0] = 0;
    depth ? descend(depth - 1, size) : every_way(size);
    room[0] = 1;
}

static void *work(void *first)
{
    for (size_t round = 0; round < 40; round++)
        descend(round * 7 % 20, (size_t)first + 10 * round);
    return NULL;
}

int main(int count, char **arguments)
{
    if (count > 1) {
        for (long left = atol(arguments[1]); left; left--) {
            void *volatile block = malloc(24);
            free(block);
        }
        return 0;
    }
    pthread_t thread;
    pthread_create(&thread, NULL, work, (void *)1000);
    work((void *)2000);
    pthread_join(thread, NULL);
    pid_t child = fork();
    work((void *)(child ? 3000L : 100000L));
    return child && wait(NULL) != child;
}
