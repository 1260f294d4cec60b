// Without optimisation, more than 16 calls lie between main and the copy's innermost block.
#include <ctime>
#include <vector>

using std::vector;

int main() {
    vector<vector<vector<vector<long>>>> *copy;
    {
        vector<vector<vector<vector<long>>>> original(1);
        original[0].resize(1), original[0][0].resize(1), original[0][0][0].resize(4096);
        copy = new auto(original);
    }
    long *slots = (*copy)[0][0][0].data(), at = 0;
    for (long slot = 0; slot < 4096; slot++) slots[slot] = (slot * 40501 + 12345) % 4096;
    while (std::clock() < 0.2 * CLOCKS_PER_SEC)
        for (int step = 0; step < 20000; step++) at = slots[at];
    return at < 0;
}
