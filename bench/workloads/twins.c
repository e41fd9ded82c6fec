/* The hard case for stitching: two callers with frames of one size run the same deep recursion, so
 * that PC and SP say nothing about which of them is on the stack. The argument is the rounds. */
#include <stdlib.h>

#define SEPARATE __attribute__((noinline))

static volatile unsigned sink;

SEPARATE static void descend(int depth)
{
    volatile char frame[400];
    frame[0] = (char)depth;
    for (unsigned i = 0; i < 50000; i++)
        sink += i;
    if (depth)
        descend(depth - 1);
    sink += (unsigned)frame[0];
}

SEPARATE static void first_twin(void)
{
    descend(40);
    sink += 1;
}

SEPARATE static void second_twin(void)
{
    descend(40);
    sink += 2;
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    /* Long runs of one twin come first, to invite a wrong guess. */
    for (long round = 0; round < rounds; round++)
        (round < rounds / 4 || round % 2 ? first_twin : second_twin)();
    return 0;
}
