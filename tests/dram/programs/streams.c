/* Each of two threads reads a row of its own, and both rows start in the same bank. */
#include <omp.h>

#define COUNT (1 << 16)

_Alignas(1 << 17) long rows[2][COUNT];

int main(void)
{
#pragma omp parallel num_threads(2)
    for (int round = 0; round < 8; round++)
        for (long i = 0; i < COUNT; i++)
            ((volatile long *)rows[omp_get_thread_num()])[i];
}
