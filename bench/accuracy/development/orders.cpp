/* Parts the two fields that a query reads from orders of 192 bytes.
 *
 * kind: unused_bytes
 * object: orders
 * what-if: split orders hot=price,region
 */
#include <cstdio>
#include <vector>

struct Order {
    long price;
    long region;
#ifndef FIXED
    char remarks[176];
#endif
};

[[gnu::noinline]] static long revenue(const std::vector<Order> &orders, long region) {
    long sum = 0;
    for (const Order &order : orders) sum += order.price * (order.region == region);
    return sum;
}

int main() {
    std::vector<Order> orders(500'000);
    for (long i = 0; i < long(orders.size()); i++) {
        orders[i].price = i % 100;
        orders[i].region = i % 40;
    }
    long total = 0;
    for (long region = 0; region < 40; region++) total += revenue(orders, region);
    std::printf("%ld\n", total);
}
