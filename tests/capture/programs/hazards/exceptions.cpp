// Exceptions unwind through the program's frames and a library's, in two threads.
#include "../hazard.h"

#include <stdexcept>
#include <thread>
#include <vector>

struct Guard {
    ~Guard() { work(); }
};

NOINLINE static int descend(int depth) {
    Guard guard;
    return depth ? descend(depth - 1) + 1 : std::vector<int>().at(1);
}

static void catch_some() {
    for (int depth = 0; depth < 5; depth++) {
        try {
            try {
                descend(depth);
            } catch (const std::out_of_range &) {
                throw depth;
            }
        } catch (int thrown) {
            SAY(1, "caught %d\n", thrown);
        }
    }
}

int main() {
    catch_some();
    std::thread(catch_some).join();
}
