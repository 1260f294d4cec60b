/* Loops and variables that made-up samples point at. Run, it touches each page of `grid` once. */
enum { N = 2048, PARTICLES = 1 << 18, SLOTS = 1 << 25 };

struct particle { double position, velocity, history[14]; };
struct tally { long seen; };
struct node { struct node *next; };

double grid[N][N];
struct particle particles[PARTICLES];
_Alignas(64) volatile struct tally tallies[8];
unsigned long table[SLOTS];

#define LOOP __attribute__((noinline))

LOOP double along_rows(void) {
    double sum = 0;
    for (long row = 0; row < N; row++)
        for (long column = 0; column < N; column++) sum = sum / 2 + grid[row][column];
    return sum;
}

LOOP double down_columns(void) {
    double sum = 0;
    for (long column = 0; column < N; column++)
        for (long row = 0; row < N; row++) sum = sum / 2 + grid[row][column];
    return sum;
}

LOOP double with_pitch(const double *matrix, long rows, long pitch) {
    double sum = 0;
    for (long row = 0; row < rows; row++) sum = sum / 2 + matrix[row * pitch];
    return sum;
}

LOOP void advance(double step) {
    for (long i = 0; i < PARTICLES; i++) particles[i].position += step * particles[i].velocity;
}

LOOP void count(long thread, long events) {
    for (long i = 0; i < events; i++) tallies[thread].seen++;
}

LOOP unsigned long look_up(unsigned long key, long times) {
    for (long i = 0; i < times; i++) key = table[(key >> 20) % SLOTS] + i;
    return key;
}

LOOP long follow(struct node *node) {
    long length = 0;
    for (; node; node = node->next) length++;
    return length;
}

int main(void) {
    for (long row = 0; row < N; row++)
        for (long column = 0; column < N; column += 512) grid[row][column] = 1;
}
