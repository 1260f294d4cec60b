/* Has the functions and arrays that the samples of importing.py point into. It is never timed. */
#define ARRAYS(n) double left##n[1 << 20], right##n[1 << 20];
#define KERNEL(n)                                                    \
    ARRAYS(n)                                                        \
    void kernel##n(long count) {                                     \
        for (long i = 1; i + 1 < count; i++)                         \
            left##n[i] += right##n[i - 1] * right##n[i + 1] + n;     \
    }
#define EIGHT(n) KERNEL(n##0) KERNEL(n##1) KERNEL(n##2) KERNEL(n##3) \
    KERNEL(n##4) KERNEL(n##5) KERNEL(n##6) KERNEL(n##7)

EIGHT(1) EIGHT(2) EIGHT(3) EIGHT(4)

int main(void) {}
