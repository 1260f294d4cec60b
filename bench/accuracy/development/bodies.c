/* Parts positions from the rest of 1,500 bodies, in a loop that square roots limit.
 *
 * kind: unused_bytes
 * object: bodies
 * what-if: split bodies hot=x,y
 */
#include <math.h>
#include <stdio.h>

enum { COUNT = 1500, ROUNDS = 10 };

struct body {
    double x, y;
#ifndef FIXED
    double history[6];
#endif
};

static struct body bodies[COUNT];

__attribute__((noinline)) static double potential(void) {
    double sum = 0;
    for (int i = 0; i < COUNT; i++)
        for (int j = 0; j < COUNT; j++) {
            double dx = bodies[i].x - bodies[j].x, dy = bodies[i].y - bodies[j].y;
            sum += 1 / sqrt(dx * dx + dy * dy + 1);
        }
    return sum;
}

int main(void) {
    double total = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < COUNT; i++) bodies[i].x = i % 40, bodies[i].y = i / 40 + round;
        total += potential();
    }
    printf("%.3f\n", total);
}
