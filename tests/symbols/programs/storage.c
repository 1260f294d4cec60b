/* Stores to one variable of each kind, a different number of hundreds of times to each. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define APART __attribute__((noipa))

struct job { long size; char *data; };

char global[200];
__thread char private[200];

APART static void touch(volatile char *bytes, int count) {
    for (int i = 0; i < 100 * count; i++) bytes[i % count] = 1;
}

APART static void realigned(void) {
    _Alignas(128) char aligned[200];
    touch(aligned, 105);
}

APART static void *work(void *unused) {
    char local[200];
    char *temporary = malloc(200);
    touch(private, 103);
    touch(local, 104);
    realigned();
    touch(temporary, 106);
    free(temporary);
    return NULL;
}

APART static void prepare(struct job *next) { next->data = malloc(1 << 20); }

int main(int argc, char **argv) {
    static char inner[200];
    struct job job;
    prepare(&job);
    touch(global, 101);
    touch(inner, 102);
    touch(job.data, 107);
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    work(NULL);
    char *anonymous = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    touch(anonymous, 108);
    int file = open(argv[1], O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, 4096)) return 1;
    touch(mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, file, 0), 109);
    free(job.data);
}
