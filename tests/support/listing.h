/* A few lines of machine code as a module, for the tests of code reading. */
#ifndef US_TESTS_LISTING_H
#define US_TESTS_LISTING_H

#include "base/error.h"
#include "unwind/sources.h"

enum { TEST_CODE_ADDRESS = 0x10000 };

enum test_isa {
    TEST_ARM,
    TEST_THUMB,
    TEST_RISCV,
    TEST_AARCH64,
    TEST_PPC64LE,
    TEST_LOONGARCH,
    TEST_MIPSEL,
    TEST_X86_64,
    TEST_I386
};

/* Rules are written as test_rule_text() writes them; a null one is not checked. */
struct test_line {
    const char *encoding; /* as a disassembler prints it, without spaces */
    const char *assembly;
    const char *rule, *rule_after_call;
};

struct test_listing {
    struct us_module module;
    struct us_segment segment;
    uint8_t bytes[256];
    char text[64];
};

void test_load_listing(struct test_listing *listing, enum test_isa isa,
                       const struct test_line *lines, size_t count);

typedef enum us_found test_source(struct us_module *, struct us_site, struct us_rule *);

/* "none", "malformed", or the CFA and the return address: "sp+8 [-4]" is the word below the CFA,
 * "sp+0 lr" the link register. Holds until the next call. */
const char *test_rule_text(struct test_listing *listing, test_source *source, struct us_site site);

/* Also checks that us_follows_call() holds after the lines with a `rule_after_call` alone. */
void test_check_rules(enum test_isa isa, const struct test_line *lines, size_t count);

#endif
