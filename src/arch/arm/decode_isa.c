/* Tells Thumb from ARM by the bytes alone, since a sample holds no status register.
 *
 * Nearly every ARM instruction starts with the condition "always", and few Thumb instructions look
 * like that. Each word around the PC votes. A side's total is capped, which limits what another
 * function or a literal pool further off can contribute. */
#include "arch/arm/decode.h"

enum { VOTERS = 16, FARTHEST = 512, CAP_BEFORE = 5, CAP_AFTER = 8, CERTAIN = 20 };

static bool is_near_branch(uint32_t word)
{
    uint32_t far = us_bits(word, 23, 16);
    return us_bits(word, 27, 25) == 5 && (far <= 0x03 || far >= 0xfc);
}

static int vote_of_unconditional(uint32_t word)
{
    unsigned group = us_bits(word, 27, 24);
    if (group == 5) /* preloads and barriers */
        return us_bits(word, 15, 12) == 0xf ? 3 : -3;
    if (group == 2 || group == 3 || group == 4 || group == 0xe || is_near_branch(word))
        return 0;
    return word >> 20 == 0xfff ? 0 : -3;
}

static int vote_of_always(uint32_t word)
{
    unsigned group = us_bits(word, 27, 24);
    unsigned operation = us_bits(word, 27, 20);
    if (operation <= 0x02 || operation == 0x7f) /* likelier a short Thumb branch */
        return -1;
    if (group <= 5)
        return 3;
    if (group <= 7)
        return 1;
    if (group == 0xa || group == 0xb)
        return !is_near_branch(word) ? -2 : us_bits(word, 23, 16) >= 0xfc ? 4 : 1;
    if (group == 0xf)
        return word == 0xef000000 ? 4 : -2;
    if (group >= 0xc && us_bits(word, 11, 9) != 5 && us_bits(word, 11, 8) != 0xf)
        return -2; /* no such coprocessor */
    return 0;      /* the two sets encode these alike */
}

/* Additions, subtractions, comparisons, loads and stores. */
static bool is_common_operation(unsigned operation)
{
    static const uint8_t common[] = {0x04, 0x08, 0x15, 0x24, 0x28, 0x35, 0x58, 0x59, 0x5c, 0x5d};
    return memchr(common, (int)operation, sizeof common) != NULL;
}

/* Conditional instructions come in runs, after one that sets the flags. A run of like Thumb
 * instructions would look the same, but for its low halves. */
static bool continues_run(uint32_t word, uint32_t previous)
{
    bool after_flags = (previous & 0xfc100000) == 0xe0100000;
    return (after_flags || previous >> 29 == word >> 29) && us_bits(word, 15, 13) != word >> 29;
}

static int vote_of_conditional(uint32_t word, uint32_t previous)
{
    uint32_t operation = us_bits(word, 27, 16);
    if (word >> 20 == 0) /* a constant */
        return 0;
    if (operation == 0x1a0 || operation == 0x3a0 || operation == 0x8bd || operation == 0xaff ||
        operation == 0xa00)
        return 3;
    if (word >> 26 == 0x11 || word >> 29 == 3) /* Thumb's moves, returns, loads and stores */
        return -3;
    bool may_be_branch_or_comparison = word >> 28 == 4 || word >> 28 == 0xd;
    if (is_common_operation(operation >> 4) && !may_be_branch_or_comparison)
        return 1;
    return continues_run(word, previous) ? 0 : -1;
}

/* Returns, calls, pushes and moves. */
static bool is_typical_of_thumb(uint32_t half)
{
    return half == 0x4770 || half >> 8 == 0xbd || half >> 8 == 0xb5 || half >> 8 == 0x46 ||
           half >> 4 == 0xf7f || half == 0xe92d || half == 0xe8bd;
}

static bool is_thumb_floating_point(uint32_t word)
{
    unsigned first = us_bits(word, 15, 8);
    return first >= 0xec && first <= 0xee && us_bits(word, 27, 25) == 5 &&
           us_bits(word, 23, 16) != 0xff;
}

/* BX or BLX with a register, and the ways in which PLT entries and veneers use the PC. */
static bool is_surely_arm(uint32_t word)
{
    return (word & 0x0fffffd0) == 0x012fff10 || (word & 0xfffff000) == 0xe28fc000 ||
           (word & 0xfffff000) == 0xe5bcf000 || (word & 0xfff0fff0) == 0xe080f000;
}

/* TBB or TBH, whose table would vote at random. */
static bool is_surely_thumb(uint32_t word)
{
    return (word & 0xffe0ffff) == 0xf000e8df || word >> 16 == 0xe8df;
}

/* Positive for ARM. */
static int vote(const struct us_code *code, ptrdiff_t distance)
{
    uint32_t word = us_arm_word_at(code, distance);
    if (is_surely_arm(word))
        return CERTAIN;
    if (is_surely_thumb(word))
        return -CERTAIN;
    if (is_thumb_floating_point(word))
        return -2;
    unsigned condition = word >> 28;
    int score = condition == 0xf ? vote_of_unconditional(word)
                : condition == US_ARM_ALWAYS
                    ? vote_of_always(word)
                    : vote_of_conditional(word, us_arm_word_at(code, distance - 4));
    return is_typical_of_thumb(word & 0xffff) && !is_near_branch(word) ? score - 3 : score;
}

/* A return, or a branch backwards: what follows may be anything. */
static bool may_end_arm_function(uint32_t word)
{
    return (word & 0xffff8000) == 0xe8bd8000 || word == 0xe49df004 || word >> 18 == 0xeafc >> 2;
}

/* Long runs of floating-point code read the same in both sets, and do not count. */
static int votes_of_side(const struct us_code *code, ptrdiff_t step, int cap)
{
    int votes[VOTERS];
    unsigned count = 0;
    for (ptrdiff_t i = 1; i <= FARTHEST && count < VOTERS; i++) {
        votes[count] = vote(code, i * step);
        count += votes[count] != 0;
        if (step > 0 && may_end_arm_function(us_arm_word_at(code, i * step)))
            break;
    }
    int total = 0;
    while (count > 0) {
        total += votes[--count];
        total = total > cap ? cap : total < -cap ? -cap : total;
    }
    return total;
}

bool us_arm_looks_like_thumb(const struct us_code *code)
{
    uint32_t word = us_arm_word_at(code, 0);
    if (code->address % 4 != 0 || word == 0x46c04778 || word == 0xe7fd4778) /* a veneer's "bx pc" */
        return true;
    int after = may_end_arm_function(word) ? 0 : votes_of_side(code, 4, CAP_AFTER);
    return vote(code, 0) + votes_of_side(code, -4, CAP_BEFORE) + after <= 0;
}
