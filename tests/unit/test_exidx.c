#include "support/listing.h"
#include "support/unit.h"

enum { FUNCTION = TEST_CODE_ADDRESS + 16, TABLE = 64, INDEX = 128, CANNOT_UNWIND = 1 };

static void put(struct test_listing *listing, size_t offset, uint32_t word)
{
    for (size_t i = 0; i < 4; i++)
        listing->bytes[offset + i] = (uint8_t)(word >> 8 * i);
}

static void put_pointer(struct test_listing *listing, size_t offset, size_t target)
{
    put(listing, offset, (uint32_t)(target - offset) & 0x7fffffff);
}

/* One function of 16 bytes, then code that cannot be unwound. An entry of more than one word
 * goes in .ARM.extab. */
static void load(struct test_listing *listing, const uint32_t *words, size_t count)
{
    test_load_listing(listing, TEST_ARM, NULL, 0);
    memset(listing->bytes, 0, sizeof listing->bytes);
    listing->segment.bytes.size = TABLE + 4 * count;
    listing->module.exidx =
        (struct us_section){TEST_CODE_ADDRESS + INDEX, {listing->bytes + INDEX, 16}};
    put_pointer(listing, INDEX, 16);
    put(listing, INDEX + 4, words[0]);
    if (count > 1)
        put_pointer(listing, INDEX + 4, TABLE);
    put_pointer(listing, INDEX + 8, 32);
    put(listing, INDEX + 12, CANNOT_UNWIND);
    for (size_t i = 0; i < count; i++)
        put(listing, TABLE + 4 * i, words[i]);
}

static const char *rule_at(struct test_listing *listing, uint64_t address, bool exact)
{
    return test_rule_text(listing, us_exidx_rule, (struct us_site){address, exact, US_ISA_UNKNOWN});
}

TEST(every_kind_of_instruction_moves_the_stack_as_the_abi_says)
{
    static const struct {
        const char *rule;
        size_t count;
        uint32_t words[3];
    } cases[] = {
        {"sp+0 lr", 1, {0x80b0b0b0}},
        {"sp+8 [-4]", 1, {0x80a8b0b0}},                /* pop {r4, lr} */
        {"sp+28 [-4]", 1, {0x8002aab0}},               /* vsp += 12; pop {r4-r6, lr} */
        {"sp+8 lr", 1, {0x80a1b0b0}},                  /* pop {r4, r5} */
        {"sp+8 [-4]", 1, {0x808801b0}},                /* pop {r4, pc} */
        {"sp+16 [-12]", 1, {0x80a8b10c}},              /* pop {r4, lr}; pop {r2, r3} */
        {"fp+8 [-4]", 1, {0x809742ab}},                /* vsp = r7; vsp -= 12; pop {r4-r7, lr} */
        {"sp+24 [-4]", 1, {0x80c981a8}},               /* pop {d8, d9} */
        {"sp+24 [-4]", 1, {0x80c801a8}},               /* pop {d16, d17} */
        {"sp+32 [-4]", 1, {0x80d2a8b0}},               /* pop {d8-d10} */
        {"sp+28 [-4]", 1, {0x80b381a8}},               /* pop {d8, d9} of FSTMFDX */
        {"sp+20 [-4]", 1, {0x80b8a8b0}},               /* pop {d8} of FSTMFDX */
        {"sp+16 [-4]", 1, {0x80c703a8}},               /* pop {wCGR0, wCGR1} */
        {"sp+1040 [-4]", 2, {0x8101b281, 0x01a8b0b0}}, /* vsp += 0x204 + (129 << 2) */
        {"sp+20 [-4]", 3, {0x00001234, 0x01000000, 0xa8b0b0b0}}, /* its own personality */
        {"none", 1, {0x808000b0}},                               /* refuses */
        {"malformed", 1, {0x80b4b0b0}},                          /* spare */
        {"malformed", 1, {0x80b100b0}},
        {"malformed", 1, {0x809db0b0}},
        {"malformed", 1, {0x80000084}},             /* half an instruction */
        {"malformed", 1, {0x8101a8b0}},             /* more words, but inline */
        {"malformed", 2, {0x8102a8b0, 0xb0b0b0b0}}, /* past the segment */
        {"malformed", 2, {0x8300a8b0, 0xb0b0b0b0}}, /* an unknown model */
        {"malformed", 3, {0x8102b2ff, 0xffffffff, 0xffffffff}},
    };
    for (size_t i = 0; i < US_COUNT_OF(cases); i++) {
        struct test_listing listing;
        load(&listing, cases[i].words, cases[i].count);
        assert_string_equal(rule_at(&listing, FUNCTION, true), cases[i].rule);
    }
}

TEST(an_entry_lasts_until_the_next_and_a_return_address_belongs_to_its_call)
{
    struct test_listing listing;
    load(&listing, (uint32_t[]){0x80a8b0b0}, 1);
    assert_string_equal(rule_at(&listing, FUNCTION - 2, true), "none");
    assert_string_equal(rule_at(&listing, FUNCTION, false), "none");
    assert_string_equal(rule_at(&listing, FUNCTION + 14, true), "sp+8 [-4]");
    assert_string_equal(rule_at(&listing, FUNCTION + 16, false), "sp+8 [-4]");
    assert_string_equal(rule_at(&listing, FUNCTION + 16, true), "none");
}

TEST(the_entry_of_a_leaf_says_nothing_about_a_return_address)
{
    struct test_listing listing;
    load(&listing, (uint32_t[]){0x80b0b0b0}, 1);
    assert_string_equal(rule_at(&listing, FUNCTION + 4, false), "none");
}

TEST(popping_every_register_is_a_signal_frame)
{
    struct test_listing listing;
    load(&listing, (uint32_t[]){0x810107b1, 0x0f8fffb0}, 2);
    struct us_site site = {FUNCTION + 2, false, US_ISA_COMPACT};
    assert_string_equal(test_rule_text(&listing, us_exidx_rule, site), "[sp+84]+0 [sp+92]");
    struct us_rule rule;
    assert_int_equal(us_exidx_rule(&listing.module, site, &rule), US_FOUND);
    assert_true(rule.signal_frame);
    assert_int_equal(rule.via, US_VIA_EXIDX);
    assert_int_equal(rule.regs[14].offset, 88);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_instruction_moves_the_stack_as_the_abi_says),
        cmocka_unit_test(an_entry_lasts_until_the_next_and_a_return_address_belongs_to_its_call),
        cmocka_unit_test(the_entry_of_a_leaf_says_nothing_about_a_return_address),
        cmocka_unit_test(popping_every_register_is_a_signal_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
