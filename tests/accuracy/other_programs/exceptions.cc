// Takes the place of all but main.c: C++ calls, and exceptions through cleanups and a rethrow.
#include <algorithm>
#include <functional>
#include <stdexcept>
#include <string>

#define APART __attribute__((noinline))

extern "C" {
extern volatile long sink;
long opaque(long value);
void fill(void *bytes, size_t size);
void run_frames(long seed);
void run_branches(long seed);
void run_library(long seed);
}

namespace
{

struct Guard {
    long value;
    APART ~Guard()
    {
        sink = opaque(value);
    }
};

struct Left {
    virtual long left()
    {
        return opaque(1);
    }
};

struct Right {
    virtual long right(long) = 0;
};

// A call through Right goes by way of a thunk.
struct Both : Left, Right {
    APART long right(long value) override
    {
        return left() + opaque(value);
    }
};

APART long thrower(long value)
{
    if (opaque(value))
        throw std::range_error("out of yarn");
    return value;
}

APART long cleans_up(long value)
{
    Guard guard{value};
    char *bytes = static_cast<char *>(__builtin_alloca(static_cast<size_t>(value) + 9));
    fill(bytes, 9);
    return thrower(value) + bytes[0];
}

APART long throws_again(long value)
{
    try {
        return cleans_up(value) + 1;
    } catch (const std::logic_error &) {
        return 0;
    } catch (...) {
        sink = opaque(value);
        throw;
    }
}

} // namespace

void run_frames(long seed)
{
    Both both;
    Right *volatile right = &both;
    std::function<long(long)> call = [&](long value) { return right->right(value) + seed; };
    sink = call(seed);
}

void run_branches(long seed)
{
    long values[] = {5, seed, 9, 2};
    std::sort(values, values + 4, [](long a, long b) { return opaque(a) < b; });
    sink = values[0];
}

void run_library(long seed)
{
    try {
        sink = throws_again(seed);
    } catch (const std::exception &error) {
        sink = static_cast<long>((std::string(error.what()) + ", and of patience").size());
    }
}
