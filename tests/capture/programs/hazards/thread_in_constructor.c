/* Threads start before main: in this constructor and in a library's. Work goes on after main. */
#include "../hazard.h"

static pthread_t early;

__attribute__((constructor)) static void before_main(void) { early = start(work_in_thread, NULL); }

__attribute__((destructor)) static void after_main(void) { work(); }

int main(void) { join(early); }
