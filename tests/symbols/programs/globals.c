/* Globals whose pointers are hard to see by their values alone, and some that hold none. */
#include <stdlib.h>

struct __attribute__((packed)) { char tag[3]; double *askew; } packed;
struct { char padding[5000]; double *last; } large;
struct mesh { double *cells; } *placed;
static long arena[16];
struct idle { struct idle *next; } unused;
const char *greeting = "hello";

/* Only a pause can tell where the block went. */
static void fill(long place, size_t size) { __builtin_memcpy((void *)place, &(long){(long)malloc(size)}, 8); }

int main(void) {
    placed = (struct mesh *)arena;
    fill((long)&packed + 3, 100001);
    fill((long)&large.last, 100002);
    fill((long)&placed->cells, 100003);
    for (int i = 0; i < 8; i++) free(malloc(8)); /* which brings pauses */
}
