/* A library lands more than 2 GiB from all code that came before it. */
#include "../hazard.h"

int main(int argc, char **argv) {
    size_t size = 8ul << 30;
    map(size, PROT_READ | PROT_WRITE)[size - 1] = 1;
    for (int i = 0; i < 500; i++) map(4 * PAGE, PROT_NONE); /* fills the gaps among the libraries */
    void *library = dlopen(argv[1], RTLD_LAZY);
    CHECK(library);
    int (*plugin)(void) = dlsym(library, "plugin");
    CHECK(plugin() == 1);
    work();
}
