// Ways of holding heap blocks in C++. Each block has a size of its own.
#include <map>
#include <memory>
#include <string>
#include <vector>

#define APART __attribute__((noinline))

APART static void use(const void *block) { asm volatile("" : : "r"(block) : "memory"); }

struct Point { double x, y; };

struct Base { std::vector<char> inherited; };

struct Domain : Base {
    std::vector<Point> points;
    std::unique_ptr<int[]> flags;
    std::vector<std::vector<char>> buckets;

    APART Domain() {
        inherited.resize(100001);
        points.resize(10000);
        flags.reset(new int[25001]);
        buckets.resize(3);
        for (auto &bucket : buckets) bucket.resize(100005);
    }
};

struct Matrix {
    char *data;
    APART explicit Matrix(long size) : data(new char[size]) {}
    ~Matrix() { delete[] data; }
};

struct Shape { long id; virtual ~Shape() = default; };
struct Polygon : Shape { char corners[100000]; };

namespace cache { std::vector<char> lines; }

APART static void briefly(long size) {
    std::vector<char> local(size);
    use(local.data());
    std::vector<char> grown;
    grown.resize(size + 1);
    use(grown.data());
    Matrix small(size + 2);
    use(small.data);
}

APART static void borrow(const Domain &domain, volatile long size) {
    for (int i = 0; i < 32; i++) briefly(size);
    use(&domain);
}

int main() {
    auto domain = std::make_unique<Domain>();
    Matrix left(100006), right(100007);
    std::string text(100007, 'x');
    cache::lines.resize(100009);
    auto shared = std::make_shared<std::vector<char>>(100010);
    Shape *shape = new Polygon;
    borrow(*domain, 201);
    use(shape);
    use(&left), use(&right), use(&text), use(&shared);
}
