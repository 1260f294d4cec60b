/* Goes down the columns of an image, four at a time. */
typedef int four __attribute__((vector_size(16), may_alias));

enum { HEIGHT = 1500, WIDTH = 1000 };
static _Alignas(16) int image[HEIGHT][WIDTH];

__attribute__((noinline)) static void brighten(void) {
#ifdef FIXED
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x += 4)
#else
    for (int x = 0; x < WIDTH; x += 4)
        for (int y = 0; y < HEIGHT; y++)
#endif
            *(volatile four *)&image[y][x] += 1;
}

int main(void) {
    for (int round = 0; round < 8; round++) brighten();
}
