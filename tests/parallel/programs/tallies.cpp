// Each std::thread counts into its own element, which has STRIDE bytes.
#include <thread>
#include <vector>

struct alignas(STRIDE) Tally {
    volatile long seen;
};

alignas(128) static Tally tallies[4];

int main() {
    std::vector<std::thread> threads;
    for (Tally &mine : tallies)
        threads.emplace_back([&mine] {
            for (long step = 0; step < 200000; step++) mine.seen = mine.seen + 1;
        });
    for (std::thread &thread : threads) thread.join();
}
