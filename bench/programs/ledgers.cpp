// Runs three of the units that have enrolled, however many there are.
#include <cstdio>
#include <cstdlib>
#include <vector>

static std::vector<long (*)(int)> &units()
{
    static std::vector<long (*)(int)> enrolled;
    return enrolled;
}

void enrol(long (*work)(int)) { units().push_back(work); }

int main(int, char **argv)
{
    long sum = 0;
    for (size_t unit : {size_t(0), units().size() / 2, units().size() - 1})
        sum += units()[unit](atoi(argv[1]));
    printf("%ld\n", sum);
}
