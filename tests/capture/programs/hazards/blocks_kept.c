/* A block that realloc failed to move, and System V shared memory, keep their names. */
#include "../hazard.h"

#include <sys/shm.h>

volatile size_t too_much = SIZE_MAX / 2;

int main(void) {
    volatile long *kept = malloc(STORES * sizeof *kept);
    CHECK(!realloc((void *)kept, too_much));
    int segment = shmget(IPC_PRIVATE, STORES * sizeof *kept, 0600);
    volatile long *attached = shmat(segment, NULL, 0);
    CHECK(shmctl(segment, IPC_RMID, NULL) == 0);
    for (long i = 0; i < STORES; i++) kept[i] = i, attached[i] = i;
    expect("kept", 0, STORES);
    expect("attached", 0, STORES);
}
