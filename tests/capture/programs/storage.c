/* A variable in each kind of storage, a lock, and what the program is told of itself. */
#include "hazard.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

enum { COUNT = 128, THREADS = 3 }; /* enough for the variables of a frame to be looked up */

extern char end[];
static volatile long table[COUNT];
static __thread volatile long counts[COUNT];
static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;

static NOINLINE void fill(volatile long *words) {
    for (int i = 0; i < COUNT; i++) words[i] = i;
}

static void *use_storage(void *unused) {
    volatile long buffer[COUNT];
    fill(buffer);
    fill(counts);
    for (int i = 0; i < COUNT; i++) {
        pthread_mutex_lock(&guard);
        table[i] = i;
        pthread_mutex_unlock(&guard);
    }
    return NULL;
}

int main(int argc, char **argv) {
    uintptr_t heap = (uintptr_t)sbrk(0);
    long *grid = malloc(1 << 20);
    fill(grid + PAGE);
    pthread_t threads[THREADS - 1];
    for (int i = 0; i < THREADS - 1; i++) threads[i] = start(use_storage, NULL);
    use_storage(NULL);
    for (int i = 0; i < THREADS - 1; i++) join(threads[i]);
    free(grid);
    expect("grid", 0, COUNT);
    expect("table", 0, THREADS * COUNT);
    expect("buffer", 0, THREADS * COUNT);

    char name[16] = "", path[PAGE] = "";
    CHECK(prctl(PR_GET_NAME, name) == 0 && readlink("/proc/self/exe", path, PAGE - 1) > 0);
    printf("%s %s %s %s\n", name, path, (char *)getauxval(AT_EXECFN), getenv("LD_PRELOAD") ?: "-");
    for (int i = 0; i < argc; i++) printf("[%s]", argv[i]);
    printf("\n%lu segments, the first of kind %u\n", getauxval(AT_PHNUM),
           ((Elf64_Phdr *)getauxval(AT_PHDR))->p_type);
    SAY(2, "%ld CPUs, heap %s\n", sysconf(_SC_NPROCESSORS_ONLN),
        heap - (uintptr_t)end < 1 << 20 ? "after the data" : "apart");
}
