// Takes a block from each entry point of the allocator that it is built for.
#include "hazard.h"

#include <new>
#include <vector>

extern "C" {
void *mallocx(size_t, int), *rallocx(void *, size_t, int), sdallocx(void *, size_t, int);
void *tc_malloc(size_t), *tc_newarray_aligned(size_t, size_t), tc_free_sized(void *, size_t);
#define PRELOADED __attribute__((weak))
PRELOADED void *mi_zalloc_aligned(size_t, size_t), mi_free_size(void *, size_t);
PRELOADED void *mi_heap_new(), *mi_heap_mallocn(void *, size_t, size_t);
PRELOADED char *mi_strdup(const char *);
}

enum { SIZE = 4000, FIRST = 1000, LAST = 1100 }; // allocators keep links at a free block's start

struct alignas(256) Wide {
    char bytes[4096];
};

static NOINLINE void fill(volatile void *block) {
    for (int i = FIRST; i < LAST; i++) ((volatile char *)block)[i] = 1;
}

#define USE(name) fill(name), expect(#name, 0, LAST - FIRST)

static void *use_blocks(void *) {
    char *plain = (char *)malloc(SIZE);
    USE(plain);
    free(plain);
    char *array = new char[SIZE];
    USE(array);
    delete[] array;
    fill(array); // no longer its accesses
    char *quiet = new (std::nothrow) char[SIZE];
    USE(quiet);
    ::operator delete[](quiet, SIZE);
    fill(quiet);
    Wide *wide = new Wide;
    USE(wide);
    delete wide;
    fill(wide);
    std::vector<char> items;
    items.reserve(SIZE);
    fill(items.data()), expect("items", 0, LAST - FIRST);
#if defined jemalloc
    char *extended = (char *)mallocx(SIZE, 0);
    USE(extended);
    char *grown = (char *)rallocx(extended, 3 * SIZE, 0);
    USE(grown);
    sdallocx(grown, 3 * SIZE, 0);
    fill(grown);
#elif defined tcmalloc_minimal
    char *prefixed = (char *)tc_malloc(SIZE);
    USE(prefixed);
    tc_free_sized(prefixed, SIZE);
    fill(prefixed);
    char *aligned = (char *)tc_newarray_aligned(SIZE, 64);
    USE(aligned);
#elif defined mimalloc
    char *zeroed = (char *)mi_zalloc_aligned(SIZE, 64);
    USE(zeroed);
    mi_free_size(zeroed, SIZE);
    fill(zeroed);
    char *counted = (char *)mi_heap_mallocn(mi_heap_new(), SIZE / 8, 8);
    USE(counted);
    char text[SIZE] = "";
    char *copy = mi_strdup((char *)memset(text, 'x', SIZE - 1));
    USE(copy);
#endif
    return nullptr;
}

int main() {
    use_blocks(nullptr);
    join(start(use_blocks, nullptr));
#ifndef mimalloc // which aborts instead, when it is compiled as C
    volatile size_t too_much = 1ul << 60;
    try {
        fill(new char[too_much]);
    } catch (std::bad_alloc &) {
        char *after = new char[SIZE];
        USE(after);
    }
#endif
}
