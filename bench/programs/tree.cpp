// Adds, finds and removes random words in a std::map of about SIZE / 2 entries.
#include <map>
#include <string>

#include "bench.h"

static void run(long size, long rounds) {
    std::map<std::string, long> stock;
    long sum = 0;
    for (long i = 0; i < size * rounds; i++) {
        auto [entry, is_new] = stock.try_emplace("item " + std::to_string(random_below(size)), i);
        if (!is_new) {
            sum += entry->second;
            stock.erase(entry);
        }
    }
    printf("%ld\n", sum);
}
