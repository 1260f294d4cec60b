/* A callee's copy of a pointer is the shortest way to its block, but only while the callee runs. */
#include <stdlib.h>

struct mesh { double *cells; } *mesh;

static double *make(void) {
    double *made = malloc(100000);
    return made;
}

static void adopt(double *block) { mesh->cells = block; }

static void relax(void) {
    double *cells = mesh->cells;
    for (int i = 0; i < 8; i++) free(malloc(8)); /* which brings pauses */
    cells[0] = 1;
}

int main(void) {
    mesh = calloc(1, sizeof *mesh);
    adopt(make());
    relax();
}
