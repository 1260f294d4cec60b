/* 3 GiB of static data lie between the code and a heap that must still be able to grow. */
#include "../hazard.h"

static volatile char huge[3ul << 30];

int main(void) {
    for (size_t i = 0; i < sizeof huge; i += 1 << 26) huge[i] = 1;
    expect("huge", 0, 48);
    char *grown = sbrk(1 << 30);
    CHECK(grown != (void *)-1);
    grown[(1 << 30) - 1] = 1;
    work();
}
