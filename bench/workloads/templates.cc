// Compiled, never run: it keeps g++ busy instantiating and optimising templates.
#include <algorithm>
#include <functional>
#include <map>
#include <regex>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

template <int N> struct Shelf {
    using Item = std::variant<int, std::string, std::array<char, N>>;
    std::map<std::string, std::vector<Item>> items;
    std::unordered_map<int, std::function<size_t(const Item &)>> measures;

    size_t weigh(const std::string &name)
    {
        auto &row = items[name];
        row.emplace_back(name);
        std::stable_sort(row.begin(), row.end());
        measures[N] = [](const Item &item) { return item.index() * N; };
        size_t total = measures[N](row.front());
        if constexpr (N > 1)
            total += Shelf<N - 1>().weigh(name + "x");
        return total;
    }
};

size_t weigh_all(const std::string &text)
{
    return Shelf<4>().weigh(std::regex_replace(text, std::regex("[a-z]+"), "$&$&"));
}
