// One unit of a large C++ program. debug_info.py links many copies, each under another number.
#include <algorithm>
#include <deque>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

void enrol(long (*work)(int));

namespace unit00000 {

template <int Kind> struct Entry {
    long amount;
    int account;
    std::string memo;
    bool operator<(const Entry &other) const { return amount < other.amount; }
};

template <int Kind> struct Ledger {
    std::vector<Entry<Kind>> entries;
    std::map<int, std::shared_ptr<Entry<Kind>>> largest;
    std::unordered_map<int, std::deque<Entry<Kind> *>> by_account;

    long balance(int count)
    {
        for (int i = 0; i < count; i++)
            entries.push_back({i * 7919L % 10007, i % 1009, std::to_string(i)});
        std::stable_sort(entries.begin(), entries.end());
        for (auto &entry : entries) {
            by_account[entry.account].push_back(&entry);
            largest[entry.account] = std::make_shared<Entry<Kind>>(entry);
        }
        std::function<long(int)> first = [this](int n) { return by_account[n].front()->amount; };
        long sum = 0;
        for (auto &[account, entry] : largest)
            sum += entry->amount - first(account);
        return sum;
    }
};

template <int Kind> Ledger<Kind> ledger;

static long work(int count)
{
    return ledger<0>.balance(count) + ledger<1>.balance(count) + ledger<2>.balance(count);
}

// As in most large programs, every unit runs some code before main.
static const bool enrolled = (enrol(work), true);

}
