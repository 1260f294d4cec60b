/* Machine code made at run time. */
#include "hazard.h"

static volatile long cells[2];

/* Writes `int f(volatile long *cell) { *cell = 0; return result; }` to `code`. */
static inline void generate(char *code, int result) {
    memcpy(code, "\x48\xc7\x07\0\0\0\0" "\xb8\0\0\0\0" "\xc3", 13);
    memcpy(code + 8, &result, sizeof result);
}

static inline int call_generated(char *code) {
    expect("cells", 0, 1);
    return ((int (*)(volatile long *))code)(cells);
}
