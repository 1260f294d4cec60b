/* Allocates in every way, checks what C promises, and prints what the kernel says of each variable:
 * its name, address, mapping's flags, and each page's node and frame. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, SIZE = 1 << 20, THREADS = 3 };

#ifdef EDITED
char *extra;
#endif
char *first, *second, *zeroed, *grown, *mapped, *node, *wide;
char blank[SIZE] __attribute__((aligned(PAGE)));
char filled[SIZE] __attribute__((aligned(PAGE))) = {[0] = 1, [SIZE / 2] = 2};
const char constant[SIZE] __attribute__((aligned(PAGE))) = {[SIZE / 2] = 3};

static void print_flags(const void *start)
{
    char line[512];
    unsigned long low, high, is_inside = 0;
    FILE *maps = fopen("/proc/self/smaps", "r");
    while (fgets(line, sizeof line, maps)) {
        if (sscanf(line, "%lx-%lx ", &low, &high) == 2)
            is_inside = low <= (uintptr_t)start && (uintptr_t)start < high;
        else if (is_inside && !strncmp(line, "VmFlags:", 8))
            printf("%.*s;", (int)strlen(line) - 9, line + 8);
    }
    fclose(maps);
}

static void show(const char *name, const char *start, size_t size)
{
    size_t count = size / PAGE;
    void *pages[count + 1];
    int nodes[count + 1], pagemap = open("/proc/self/pagemap", O_RDONLY);
    uint64_t entries[count + 1];
    for (size_t page = 0; page < count; page++)
        pages[page] = (char *)start + page * PAGE, nodes[page] = -1;
    syscall(SYS_move_pages, 0, count, pages, NULL, nodes, 0);
    assert(pread(pagemap, entries, count * 8, (uintptr_t)start / PAGE * 8) >= 0);
    close(pagemap);
    printf("%s;%lu;", name, (uintptr_t)start);
    print_flags(start);
    for (size_t page = 0; page < count; page++)
        printf(" %d:%lu", nodes[page], entries[page] << 9 >> 9);
    puts("");
}

static int holds(const char *block, size_t size, char value)
{
    return block[0] == value && !memcmp(block, block + 1, size - 1);
}

__attribute__((noinline)) static void *checked(size_t size)
{
    void *block = malloc(size);
    assert(block);
    return block;
}

static pthread_barrier_t barrier;

static void *own_cpus(void *result)
{
    syscall(SYS_sched_getaffinity, 0, sizeof(cpu_set_t), result);
    pthread_barrier_wait(&barrier);
    return NULL;
}

static void show_threads(void)
{
    pthread_t threads[THREADS];
    cpu_set_t cpus[THREADS + 1] = {}, shown;
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int thread = 0; thread < THREADS; thread++)
        pthread_create(&threads[thread], NULL, own_cpus, &cpus[thread + 1]);
    own_cpus(&cpus[0]);
    for (int thread = 0; thread < THREADS; thread++)
        pthread_join(threads[thread], NULL);
    sched_getaffinity(0, sizeof shown, &shown);
    printf("threads;%d;", CPU_COUNT(&shown));
    for (int thread = 0; thread <= THREADS; thread++)
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, &cpus[thread]))
                printf(" %d", cpu);
    puts(";");
}

int main(int count, char **arguments)
{
    if (count > 1) { /* waits to be told to go on */
        assert(write(1, "ready\n", 6) == 6);
        getchar();
    }
#ifdef EDITED
    extra = checked(SIZE);
    show("extra", extra, 0);
#endif
    first = checked(SIZE), second = checked(SIZE); /* both */
    memset(first, 1, SIZE);
    memset(second, 2, SIZE);
    for (int round = 0; round < 3; round++) {
        free(zeroed);
        zeroed = calloc(SIZE, 1); /* alone */
        assert(holds(zeroed, SIZE, 0) && malloc_usable_size(zeroed) >= SIZE);
        memset(zeroed, 3, SIZE);
    }
    for (size_t size = 16; size <= SIZE; size *= 2) {
        grown = realloc(grown, size);
        assert(size == 16 || holds(grown, size / 2, 4));
        memset(grown, 4, size);
    }
    volatile size_t too_much = SIZE_MAX / 2;
    assert(!realloc(grown, too_much) && errno == ENOMEM && holds(grown, SIZE, 4));
    mapped = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(mapped, 5, SIZE);
    wide = aligned_alloc(8 << 20, PAGE);
    assert((uintptr_t)wide % (8 << 20) == 0);
    node = malloc(24);
    assert(holds(blank, SIZE, 0) && filled[0] == 1 && filled[SIZE / 2] == 2);
    memset(blank, 6, SIZE);
    memset(filled, 7, SIZE);
    for (size_t at = 0; at < SIZE; at += PAGE)
        assert(((volatile const char *)constant)[at] == (at == SIZE / 2 ? 3 : 0));
#define SHOW(name) show(#name, name, SIZE)
    SHOW(first), SHOW(second), SHOW(zeroed), SHOW(grown), SHOW(mapped);
    SHOW(blank), SHOW(filled), SHOW(constant);
    show("node", node, 0);
    show_threads();
    fflush(stdout);
    int status;
    if (!fork()) {
        memset(first, 9, SIZE);
        free(first);
        _exit(0);
    }
    assert(wait(&status) > 0 && !status && holds(first, SIZE, 1) && holds(second, SIZE, 2));
    return 7;
}
