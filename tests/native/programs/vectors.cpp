// Chases through two vectors that are small enough to share one of an allocator's mappings.
#include <ctime>
#include <vector>

__attribute__((noipa)) static long chase(long *slots, long count, double until) {
    for (long slot = 0; slot < count; slot++) slots[slot] = (slot * 40501 + 12345) % count;
    long at = 0;
    while (std::clock() < until * CLOCKS_PER_SEC)
        for (int step = 0; step < 20000; step++) at = slots[at];
    return at;
}

int main() {
    std::vector<long> shorter(4096);
    std::vector<long> longer(4096);
    return chase(shorter.data(), 4096, 0.2) + chase(longer.data(), 4096, 0.6) < 0;
}
