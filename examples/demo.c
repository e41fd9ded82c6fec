/* What `make demo` profiles: about a second of sorting, hashing and recursion. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define SEPARATE __attribute__((noinline))

enum { ROUNDS = 40, COUNT = 100000, QUEENS = 10 };

SEPARATE static uint32_t scramble(uint32_t value)
{
    for (int i = 0; i < 16; i++)
        value = (value ^ value >> 15) * 0x2c1b3c6dU + 1;
    return value;
}

SEPARATE static void fill_table(uint32_t *table, uint32_t seed)
{
    for (size_t i = 0; i < COUNT; i++)
        table[i] = seed = scramble(seed);
}

static int compare_entries(const void *left, const void *right)
{
    uint32_t first = *(const uint32_t *)left;
    uint32_t second = *(const uint32_t *)right;
    return (first > second) - (first < second);
}

SEPARATE static uint32_t find_median(uint32_t *table)
{
    qsort(table, COUNT, sizeof *table, compare_entries);
    return table[COUNT / 2];
}

SEPARATE static unsigned place_queens(unsigned columns, unsigned left, unsigned right)
{
    unsigned solutions = columns == (1U << QUEENS) - 1;
    for (unsigned square = 1; square < 1U << QUEENS; square <<= 1)
        if (!((columns | left | right) & square))
            solutions +=
                place_queens(columns | square, (left | square) << 1, (right | square) >> 1);
    return solutions;
}

int main(void)
{
    static uint32_t table[COUNT];
    uint32_t checksum = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        fill_table(table, round);
        checksum += find_median(table) + place_queens(0, round & 1, 0);
    }
    printf("checksum %u\n", checksum);
    return 0;
}
