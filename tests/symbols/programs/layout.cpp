// Static variables whose names and member offsets the tests know.
#include <array>
#include <vector>

struct Vector { float x, y, z; };
struct Tagged { long tag; };
struct Body : Tagged {    // offset
    Vector at;            //  8
    short flags;          // 20, then padding
    Vector trail[2];      // 24
    std::vector<int> ids; // 48
};                        // 72

namespace scene { Body bodies[50]; }
namespace { long hidden[3]; }
struct Registry { static int slots[11]; };
int Registry::slots[11];

__attribute__((noinline)) int first_id(const std::vector<int> &ids, int index) {
    return ids[index]; // the user's line
}

int main(int argc, char **) {
    static double memo[5];
    asm volatile("" : : "r"(memo), "r"(hidden) : "memory");
    scene::bodies[0].ids.push_back(0);
    return first_id(scene::bodies[0].ids, argc - 1);
}

#include <pthread.h>
pthread_mutex_t locks[7];
