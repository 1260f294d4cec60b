/* Parts the balances of loans from their terms, where the time goes to dividing.
 *
 * kind: unused_bytes
 * object: loans
 * what-if: split loans hot=balance
 */
#include <stdio.h>

enum { COUNT = 6000, MONTHS = 1500 };

struct loan {
    double balance;
#ifndef FIXED
    double terms[7];
#endif
};

static struct loan loans[COUNT];

int main(void) {
    for (int i = 0; i < COUNT; i++) loans[i].balance = 1000 + i;
    for (int month = 0; month < MONTHS; month++)
        for (int i = 0; i < COUNT; i++) {
            double balance = loans[i].balance;
            for (int week = 0; week < 8; week++) balance = balance / 1.0001 + 5 / (balance + week);
            loans[i].balance = balance;
        }
    printf("%.6f\n", loans[COUNT / 2].balance);
}
