/* Parts balances from the rest of 64 MB of accounts, of which random ones are credited.
 *
 * kind: unused_bytes
 * object: accounts
 * what-if: split accounts hot=balance
 */
#include <stdio.h>

enum { COUNT = 1 << 19, PAYMENTS = 12000000 };

static struct account {
    long balance;
#ifdef FIXED
} accounts[COUNT];
static struct details {
#endif
    char owner[120];
#ifdef FIXED
} details[COUNT];
#else
} accounts[COUNT];
#define details accounts
#endif

int main(void) {
    for (int i = 0; i < COUNT; i++) details[i].owner[0] = i;
    unsigned long state = 1;
    for (int i = 0; i < PAYMENTS; i++) {
        state = state * 6364136223846793005u + 1;
        accounts[state >> 45].balance += i;
    }
    printf("%ld %d\n", accounts[COUNT / 2].balance, details[state >> 45].owner[0]);
}
