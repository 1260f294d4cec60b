/* Keeps the weights of 400,000 parcels apart from their addresses.
 *
 * kind: unused_bytes
 * object: parcels
 * what-if: split parcels hot=grams,zone
 */
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 400000, ROUNDS = 80 };

struct address { char lines[88]; };
struct parcel {
    int grams, zone;
#ifndef FIXED
    struct address address;
#endif
};

int main(void) {
    struct parcel *parcels = malloc(COUNT * sizeof *parcels);
    for (int i = 0; i < COUNT; i++) parcels[i].grams = i % 977, parcels[i].zone = i % 5;
#ifdef FIXED
    struct address *addresses = malloc(COUNT * sizeof *addresses);
    for (int i = 0; i < COUNT; i++) addresses[i].lines[0] = i;
    long sum = addresses[rand() % COUNT].lines[0];
#else
    for (int i = 0; i < COUNT; i++) parcels[i].address.lines[0] = i;
    long sum = parcels[rand() % COUNT].address.lines[0];
#endif
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < COUNT; i++) sum += parcels[i].grams * (parcels[i].zone + round);
    printf("%ld\n", sum);
}
