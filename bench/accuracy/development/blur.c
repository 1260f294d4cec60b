/* Smooths an image of 24 MB downwards a row at a time, not a column.
 *
 * kind: stride
 * object: image
 * what-if: transpose image in=smooth
 */
#include <stdio.h>

enum { HEIGHT = 2000, WIDTH = 3000, ROUNDS = 6 };
static int image[HEIGHT][WIDTH];

__attribute__((noinline)) static void smooth(void) {
#ifdef FIXED
    for (int y = 1; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
#else
    for (int x = 0; x < WIDTH; x++)
        for (int y = 1; y < HEIGHT; y++)
#endif
            image[y][x] = (3 * image[y][x] + image[y - 1][x]) >> 2;
}

int main(void) {
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) image[y][x] = (x ^ y) & 255;
    for (int round = 0; round < ROUNDS; round++) smooth();
    printf("%d\n", image[HEIGHT / 2][WIDTH / 2]);
}
