/* Parallel regions whose calls into the runtime carry another line, or are jumps. */
#define N 100000
double a[N], b[N];

__attribute__((noinline)) void fill(void) {
#pragma omp parallel for
    for (int i = 0; i < N; i++) a[i] = i;
}

int main(int argc, char **argv) {
    fill();
    double sum = 0;
    for (int step = 0; step < 3 * argc; step++) {
#pragma omp parallel for
        for (int i = 0; i < N; i++) b[i] += a[i];
#pragma omp parallel for
        for (int i = 0; i < N; i++) a[i] += b[i];
    }
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < N; i++) sum += a[i];
    return sum < 0;
}
