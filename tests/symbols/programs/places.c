/* Prints where its variables are, as: kind, function, variable, address, size, base address. */
#include <stdio.h>

#define APART __attribute__((noinline))

APART static void show(const char *kind, const char *function, const char *name, void *start,
                       long size, void *base) {
    printf("%s %s %s %ld %ld %ld\n", kind, function, name, (long)start, size, (long)base);
}

static char *cfa; /* the stack pointer before the call */
#define CALL(function) ({ __asm__ volatile("mov %%rsp, %0" : "=r"(cfa)); function(argc); })

extern char __ehdr_start;
#define STATIC(name) show("static", "-", #name, &name, sizeof name, &__ehdr_start)
#define PRIVATE(name) show("thread-local", "-", #name, &name, sizeof name, __builtin_thread_pointer())
#define LOCAL(name) show("stack", __func__, #name, &name, sizeof name, cfa)

struct pair { long key; char text[24]; };

double global[100];
static struct pair pairs[7];
__thread long counts[5] = {1};
static __thread _Alignas(64) char aligned_private[70];

APART void plain(int n) {
    int small[10];
    struct pair pair;
    LOCAL(small), LOCAL(pair);
}

APART void realigned(int n) {
    _Alignas(128) double vector[40];
    long beside[3];
    LOCAL(vector), LOCAL(beside);
}

APART void varying(int n) {
    _Alignas(64) double vector[40];
    char rest[n];
    LOCAL(vector);
    __asm__ volatile("" : : "r"(rest) : "memory");
}

APART void large(int n) {
    char buffer[100000];
    buffer[n] = 0;
    LOCAL(buffer);
}

APART void few_pages(int n) {
    char buffer[9000];
    buffer[n] = 0;
    LOCAL(buffer);
}

int main(int argc, char **argv) {
    static int inner[9];
    STATIC(global), STATIC(pairs), STATIC(inner);
    PRIVATE(counts), PRIVATE(aligned_private);
    CALL(plain), CALL(realigned), CALL(varying), CALL(large), CALL(few_pages);
    return 0;
}
