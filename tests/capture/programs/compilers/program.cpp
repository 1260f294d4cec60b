// Virtual calls, containers, streams and an exception; then a million stores.
#include <iostream>
#include <map>
#include <memory>
#include <string>

volatile long witness;

struct Shape {
    virtual ~Shape() = default;
    virtual double area() const = 0;
};

struct Square : Shape {
    double side;
    explicit Square(double side) : side(side) {}
    double area() const override { return side * side; }
};

int main() {
    std::map<std::string, std::unique_ptr<Shape>> shapes;
    for (int i = 0; i < 100; i++) shapes[std::to_string(i)] = std::make_unique<Square>(i / 2.0);
    try {
        for (int i = 90;; i++) std::cout << shapes.at(std::to_string(i))->area() << '\n';
    } catch (const std::out_of_range &) {
        std::cout << "no more\n";
    }
    for (long i = 0; i < 1000000; i++) witness = i;
}
