/* Thread 1 is made for CPU argv[1]. Thread 2 moves itself to argv[2] and then touches `moved`. */
#include "common.h"

#include <sched.h>

static _Alignas(4096) volatile char created[4096], moved[4096];
static cpu_set_t cpus[2];

static void *stay(void *unused) {
    created[0] = 1;
    return unused;
}

static void *move(void *unused) {
    cpu_set_t now;
    CHECK(!sched_setaffinity(0, sizeof now, &cpus[1]));
    CHECK(!sched_getaffinity(0, sizeof now, &now) && CPU_EQUAL(&now, &cpus[1]));
    moved[0] = 1;
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    for (int n = 0; n < 2; n++) CPU_SET(atoi(argv[n + 1]), &cpus[n]);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    CHECK(!pthread_attr_setaffinity_np(&attributes, sizeof *cpus, &cpus[0]));
    CHECK(!pthread_create(&thread, &attributes, stay, NULL) && !pthread_join(thread, NULL));
    in_threads(1, move);
}
