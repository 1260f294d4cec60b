/* A repeated string instruction is one access per line: forwards, backwards or ending early. */
#include "../hazard.h"

ALIGNED(64) char filled[1024], copied[1024], reversed[1024], untouched[64];

#define STRING(code, from, to, count, value)                                          \
    si = from, di = to, cx = count;                                                   \
    __asm__ volatile(code : "+S"(si), "+D"(di), "+c"(cx), "=@ccz"(zero) : "a"(value) : "memory")

int main(void) {
    char *si, *di, zero;
    long cx;
    STRING("rep stosb", NULL, filled, 1024, 7);
    CHECK(di == filled + 1024 && cx == 0);
    expect("filled", 0, 16);

    STRING("rep movsq", filled, copied + 8, 80, 0);
    CHECK(si == filled + 640 && di == copied + 648);
    expect("filled", 10, 0);
    expect("copied", 0, 11);

    STRING("std; rep movsb; cld", filled + 255, reversed + 255, 256, 0);
    CHECK(di + 1 == reversed);
    expect("filled", 4, 0);
    expect("reversed", 0, 4);

    STRING("repe cmpsb", filled, reversed, 1024, 0);
    CHECK(!zero && cx == 1024 - 257);
    expect("filled", 5, 0);
    expect("reversed", 5, 0);

    STRING("repne scasb", NULL, reversed, -1, 0);
    CHECK(zero && di == reversed + 257);
    expect("reversed", 5, 0);

    STRING("rep movsb", untouched, untouched, 0, 0);
    STRING("movsb", filled, untouched, 9, 0);
    CHECK(cx == 9);
    expect("filled", 1, 0);
    expect("untouched", 0, 1);
}
