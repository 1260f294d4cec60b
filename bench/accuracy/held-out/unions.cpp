/* Keeps the parents of a union-find apart from what else is known of each vertex.
 *
 * kind: unused_bytes
 * object: vertices
 * what-if: split vertices hot=parent
 */
#include <cstdio>
#include <vector>

constexpr unsigned COUNT = 1 << 18, ROUNDS = 24;

struct Place { double coordinates[7]; };
struct Vertex {
    unsigned parent;
#ifndef FIXED
    Place place;
#endif
};

static unsigned root(std::vector<Vertex> &all, unsigned at) {
    while (all[at].parent != at) at = all[at].parent = all[all[at].parent].parent;
    return at;
}

int main() {
    std::vector<Vertex> vertices(COUNT);
#ifdef FIXED
    static std::vector<Place> places(COUNT);
#endif
    unsigned long state = 1, joined = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned at = 0; at < COUNT; at++) vertices[at].parent = at;
        for (unsigned edge = 0; edge < COUNT; edge++) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            unsigned a = root(vertices, state >> 46), b = root(vertices, (state >> 24) % COUNT);
            joined += a != b;
            vertices[a].parent = b;
        }
    }
    std::printf("%lu\n", joined);
}
