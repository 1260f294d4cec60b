/* Threads allocate, resize and free each other's blocks of all sizes, while the program forks. */
#include <assert.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SLOTS = 64, STEPS = 4000, THREADS = 4, ALIGNMENT = 64 };

static unsigned char *slots[SLOTS];

static void check(const unsigned char *block, size_t size, unsigned char value)
{
    assert(!size || (block[0] == value && !memcmp(block, block + 1, size - 1)));
}

/* A block holds its size, and then one value that follows from that. */
static void *work(void *start)
{
    unsigned seed = (uintptr_t)start;
    for (int step = 0; step < STEPS; step++) {
        size_t size = 8 + rand_r(&seed) % (1 << rand_r(&seed) % 20), old_size = 8;
        unsigned char **slot = &slots[rand_r(&seed) % SLOTS];
        unsigned char *block = __atomic_exchange_n(slot, NULL, __ATOMIC_SEQ_CST);
        if (block)
            memcpy(&old_size, block, 8), check(block + 8, old_size - 8, old_size);
        if (rand_r(&seed) % 2) {
            block = realloc(block, size);
            check(block + 8, (size < old_size ? size : old_size) - 8, old_size);
        } else {
            free(block);
            check(block = calloc(1, size), size, 0);
        }
        assert((uintptr_t)block % ALIGNMENT == 0 && malloc_usable_size(block) >= size);
        memset(block, size, malloc_usable_size(block));
        memcpy(block, &size, 8);
        free(__atomic_exchange_n(slot, block, __ATOMIC_SEQ_CST));
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (uintptr_t thread = 0; thread < THREADS; thread++)
        pthread_create(&threads[thread], NULL, work, (void *)thread);
    for (int child = 0, status; child < 2; child++) {
        if (!fork())
            _exit(!!work((void *)9));
        assert(wait(&status) > 0 && !status);
    }
    for (int thread = 0; thread < THREADS; thread++)
        pthread_join(threads[thread], NULL);
}
