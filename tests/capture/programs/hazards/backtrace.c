/* The stack holds the program's own return addresses, also below a signal handler. */
#include "../hazard.h"

#include <execinfo.h>

static void show_stack(void) {
    void *frames[32];
    int count = backtrace(frames, LENGTH(frames));
    for (int i = 0; i < count; i++) {
        Dl_info place;
        CHECK(dladdr(frames[i], &place));
        SAY(1, "%s+%tx\n", basename(place.dli_fname), (char *)frames[i] - (char *)place.dli_fbase);
    }
    work();
}

HANDLER(show_from_handler) { show_stack(); }

static int compare(const void *left, const void *right) {
    show_stack();
    raise(SIGUSR1);
    return 0;
}

int main(void) {
    int pair[2] = {0};
    handle(SIGUSR1, show_from_handler, 0);
    qsort(pair, 2, sizeof *pair, compare);
}
