/* Two threads with streams, conflicts, straddles, modifications and false sharing. */
#include <pthread.h>
#include <string.h>

enum { WORDS = 1 << 15 };

volatile long stream[2][WORDS], tallies[2];
char bytes[1 << 16], twin[1 << 16];

static void *work(void *argument)
{
    long me = (long)argument;
    for (long i = 0; i < WORDS; i++)
        stream[me][i] = i;
    for (long i = 0; i < 4000; i++) {
        __atomic_fetch_add(&stream[!me][i * 512 % WORDS], 1, __ATOMIC_RELAXED);
        (void)*(volatile long *)(bytes + i * 61 % (sizeof bytes - 8));
        tallies[me]++;
    }
    memcpy(twin + me * 30000, bytes, 30000 - me);
    return 0;
}

int main(void)
{
    pthread_t other;
    pthread_create(&other, 0, work, (void *)1);
    work(0);
    return pthread_join(other, 0);
}
