/* Many small kernels take turns, so any one burst sees only some of them. */
enum { ROUNDS = 400, STORES = 200, FILLER = 4000 };
volatile long data[STORES], filler[FILLER];

#define KERNEL(name)                                    \
    __attribute__((noipa)) void kernel_##name(void) {   \
        for (int i = 0; i < STORES; i++) data[i] = i;   \
    }
#define TURN(name)                                      \
    kernel_##name();                                    \
    pass_time();
#define EIGHT(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)
#define ALL(each) EIGHT(each, a) EIGHT(each, b) EIGHT(each, c) EIGHT(each, d)

ALL(KERNEL)

__attribute__((noipa)) void pass_time(void) {
    for (int turn = 0; turn < 10; turn++)
        for (int i = 0; i < FILLER; i++) filler[i] = i;
}

/* The jump back to the top of this loop is kilobytes away from it. */
volatile long entered, wide[STORES];
#define STORE(name) wide[i] = i;
__attribute__((noipa)) void long_loop(int turns) {
    entered = turns;
    for (int turn = 0; turn < turns; turn++) {
        int i = turn % STORES;
        ALL(STORE) ALL(STORE) ALL(STORE) ALL(STORE) ALL(STORE) ALL(STORE) ALL(STORE) ALL(STORE)
    }
}

int main(void) {
    for (int round = 0; round < ROUNDS; round++) {
        ALL(TURN)
    }
    long_loop(2000000);
}
