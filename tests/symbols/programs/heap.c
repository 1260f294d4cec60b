/* Ways of holding heap blocks in C. Each block has a size of its own. */
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

struct cell { double mass; int id; };
struct mesh { long count; struct cell *cells; float *weights; };
struct node { struct node *next; char payload[1000]; };

double *global;
double *rows[4];
struct node *list;
struct mesh *kept;
__thread char *scratch;

APART static void use(void *block) { __asm__ volatile("" : : "r"(block) : "memory"); }

APART static void *checked(size_t size) {
    void *block = malloc(size);
    if (!block) abort();
    return memset(block, 1, size);
}

static inline void *inlined(size_t size) {
    void *result = calloc(1, size);
    if (!result) abort();
    return result;
}

APART static void fill(struct mesh *m) {
    m->cells = checked(100016);
    m->weights = malloc(100020);
}

APART static struct mesh *create(void) {
    struct mesh *fresh = calloc(1, sizeof *fresh);
    fresh->cells = malloc(100032);
    return fresh;
}

APART static void push(void) {
    struct node *added = malloc(sizeof *added);
    added->next = list;
    list = added;
}

APART static void briefly(void) {
    int *temporary = malloc(104);
    use(temporary);
    free(temporary);
}

APART static void borrow(double *alias) {
    double *middle = alias + 100;
    for (int i = 0; i < 64; i++) briefly();
    use(middle);
    use(alias);
}

int main(int argc, char **argv) {
    global = malloc(100000);
    double *first = checked(100001), *second = inlined(100002);
    struct mesh mesh;
    fill(&mesh);
    kept = create();
    for (int i = 0; i < 4; i++) rows[i] = malloc(100004);
    for (int i = 0; i < 5; i++) push();
    scratch = malloc(100005);
    float *aligned;
    if (posix_memalign((void **)&aligned, 64, 100006)) abort();
    use(malloc(100007));
    borrow(first);
    use(&mesh), use(second), use(aligned);
    free(first);
    free(second);
    free(aligned);
    free(mesh.cells);
}
