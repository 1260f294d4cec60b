/* A library whose constructor runs a thread before the program's own code starts. */
#include "hazard.h"

__attribute__((constructor)) static void before_main(void) {
    work();
    join(start(work_in_thread, NULL));
}
