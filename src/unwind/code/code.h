/* The two ways to read a rule from code: on to the function's return, and in from its entry. */
#ifndef US_UNWIND_CODE_CODE_H
#define US_UNWIND_CODE_CODE_H

#include "unwind/code/search.h"
#include "unwind/sources.h"

struct us_reading {
    struct us_module *module;
    struct us_position site;
    bool exact;
    bool is_last_resort; /* the result will be tried out, so weak signs of an entry will do */
    bool has_function;
    struct us_function function;
    struct us_search *search;
};

enum us_exit {
    US_EXIT_NONE,
    US_EXIT_DOUBTFUL, /* the rule holds if an indirect jump is a tail call */
    US_EXIT_FOUND,
    US_EXIT_MILLICODE, /* no rule: the routine returns with the frame that it has built */
};

/* Leaves its notes in the search. */
enum us_exit us_read_to_exit(const struct us_reading *reading, struct us_rule *rule);

enum us_entry {
    US_ENTRY_NONE,
    US_ENTRY_LOST, /* no rule: the function has made a call without saving its return address */
    US_ENTRY_DISPATCHES, /* the rule holds if the site is a case of an earlier computed jump */
    US_ENTRY_DOUBTFUL,   /* reached from a guessed entry, by way of calls that may not return */
    US_ENTRY_FOUND,
};

enum us_approach {
    US_FROM_SYMBOL,
    US_FROM_GUESS,
    US_FROM_GUESS_WITHOUT_CALLS,
    US_FROM_GUESS_THROUGH_DATA,
    US_FROM_ALIGNED_GUESS, /* which is wrong if a call would find the stack misaligned */
};

enum { US_MAX_FUNCTION = 32768 }; /* bytes, where no symbol gives a size */

enum us_entry us_read_from(const struct us_reading *reading, uint64_t entry,
                           enum us_approach approach, struct us_rule *rule);

/* Finds the entry first. With `before_prologue`, the site is known to come before the saving of the
 * return address. */
enum us_entry us_read_from_entry(const struct us_reading *reading, bool before_prologue,
                                 struct us_rule *rule);

/* The rule at a function's first instruction. */
void us_code_entry_rule(const struct us_arch *arch, struct us_rule *rule);

static inline uint64_t us_reading_function_end(const struct us_reading *reading)
{
    const struct us_function *function = &reading->function;
    return reading->has_function && function->size ? function->start + function->size : 0;
}

/* Whether an entry can be found without a symbol: not if instructions can start at any byte. */
static inline bool us_code_reads_backwards(const struct us_arch *arch)
{
    return arch->decoder->alignment > 1;
}

static inline bool us_code_is_preserved(const struct us_arch *arch, unsigned reg)
{
    return reg < US_REG_COUNT && reg != arch->sp && reg != arch->lr &&
           arch->callee_saved >> reg & 1;
}

#endif
