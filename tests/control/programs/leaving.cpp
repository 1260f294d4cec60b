// A function that is overloaded, recursive, and left by an exception.
volatile long inside, outside;

namespace deep {
template <class T> __attribute__((noinline)) void descend(T depth)
{
    inside = 1;
    if (!depth)
        throw 0;
    descend(depth - 1);
    outside = 1;
}
}

int main()
{
    for (volatile int n = 0; n < 4; n = n + 1) {
        try {
            n % 2 ? deep::descend(9) : deep::descend(9L);
        } catch (int) {
        }
        for (int i = 0; i < 1000; i++)
            outside = 1;
    }
}
