/* The chosen function holds the OpenMP region itself, so the region's body has its name. */
enum { N = 512, CALLS = 3 };

volatile long cells[N];

static __attribute__((noipa)) void sweep(void)
{
#pragma omp parallel for
    for (int i = 0; i < N; i++)
        cells[i] = i;
}

int main(void)
{
    for (int call = 0; call < CALLS; call++)
        sweep();
}
