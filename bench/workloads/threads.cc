// Threads that spend their time in inlined standard-library code. Arguments: rounds, threads.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <numeric>
#include <random>
#include <sstream>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

static std::vector<std::string> make_words(std::mt19937 &random)
{
    std::vector<std::string> words(20000);
    std::generate(words.begin(), words.end(), [&] {
        std::ostringstream word;
        word << "word-" << std::hex << random() % 8000 << "-of-the-corpus";
        return word.str();
    });
    return words;
}

static size_t index_words(const std::vector<std::string> &words)
{
    std::unordered_map<std::string, std::deque<size_t>> places;
    for (size_t i = 0; i < words.size(); i++)
        places[words[i]].push_back(i);
    std::multimap<size_t, std::string> by_count;
    for (const auto &[word, list] : places)
        by_count.emplace(list.size(), word);
    return by_count.rbegin()->first;
}

static size_t work(unsigned seed, int rounds)
{
    std::mt19937 random(seed);
    size_t total = 0;
    while (rounds--) {
        auto words = make_words(random);
        total += index_words(words);
        std::sort(words.begin(), words.end());
        total += size_t(std::unique(words.begin(), words.end()) - words.begin());
    }
    return total;
}

int main(int argc, char **argv)
{
    int rounds = argc > 1 ? std::atoi(argv[1]) : 1;
    std::vector<size_t> totals(argc > 2 ? std::strtoul(argv[2], nullptr, 10) : 4);
    std::vector<std::thread> threads;
    for (unsigned i = 0; i < totals.size(); i++)
        threads.emplace_back([&, i] { totals[i] = work(i, rounds); });
    for (auto &thread : threads)
        thread.join();
    std::printf("%zu\n", std::accumulate(totals.begin(), totals.end(), size_t(0)));
}
