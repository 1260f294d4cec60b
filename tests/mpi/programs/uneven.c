/* Rank r makes r + 1 passes over its array. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 100000 };

static volatile long slice[N];

int main(int argc, char **argv) {
    int rank;
    long mine = 0, all;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int pass = 0; pass <= rank; pass++)
        for (long i = 0; i < N; i++) mine += slice[i] + 1;
    MPI_Reduce(&mine, &all, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("%ld\n", all);
    MPI_Finalize();
}
