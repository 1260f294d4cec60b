// As relay.c, with what libstdc++ builds on raw futexes.
#include "common.h"

#include <future>
#include <latch>
#include <semaphore>
#include <thread>

int main() {
    std::promise<void> promise;
    std::future<void> future = promise.get_future();
    std::latch latch(1);
    std::binary_semaphore semaphore(0);
    std::atomic<int> flag = 0;
    std::jthread runners[] = {
        std::jthread([&] { work(200000), promise.set_value(); }),
        std::jthread([&] { future.wait(), work(200000), latch.count_down(); }),
        std::jthread([&] { latch.wait(), work(200000), semaphore.release(); }),
        std::jthread([&] { semaphore.acquire(), work(200000), flag = 1, flag.notify_one(); }),
        std::jthread([&] { flag.wait(0), work(200000); }),
    };
    puts("first future latch semaphore atomic");
}
