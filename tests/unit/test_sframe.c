/* SFrame, in each version and for each of its architectures. */
#include "support/frames.h"
#include "support/unit.h"

#include "base/error.h"
#include "unwind/sources.h"

enum { SORTED = 1, FROM_FIELD = 4, REPEATS = 0x10, START = 0x1100, SIZE = 0x400 };

struct table {
    const struct us_arch *arch;
    unsigned version, flags;
    unsigned info, type, row_count; /* of the function at START */
    struct us_bytes rows;
};

/* Writes three functions, of which only one has a size. */
static void put_table(struct test_buffer *out, const struct table *table)
{
    static const unsigned descriptor_sizes[] = {0, 17, 20, 16, 16};
    static const uint64_t sorted[] = {START - SIZE, START, START + 2 * SIZE};
    static const uint64_t unsorted[] = {START + 2 * SIZE, START - SIZE, START};
    test_put(out, 2, 0xdee2);
    test_put(out, 1, table->version);
    test_put(out, 1, table->flags);
    test_put(out, 1, table->arch->sframe_abi);
    test_put(out, 1, 0);
    test_put(out, 1, table->arch == &us_x86_64 ? 0xf8 : 0);
    test_put(out, 1, 3);
    test_put(out, 4, 3);
    test_put(out, 4, table->row_count);
    test_put(out, 4, table->rows.size);
    test_put(out, 4, 0);
    test_put(out, 4, 3 * descriptor_sizes[table->version]);
    test_put_bytes(out, TEST_BYTES("aux"));
    for (size_t i = 0; i < 3; i++) {
        uint64_t start = table->flags & SORTED ? sorted[i] : unsorted[i];
        test_put(out, table->version == 3 ? 8 : 4,
                 start - TEST_TABLE - (table->flags & FROM_FIELD ? out->size : 0));
        test_put(out, 4, start == START ? SIZE : 0);
        test_put(out, 4, 0);
        if (table->version < 3) {
            test_put(out, 4, table->row_count);
            test_put(out, 1, table->info);
        }
        if (table->version == 2)
            test_put_bytes(out, TEST_BYTES("\x10\0\0"));
    }
    if (table->version == 3) {
        test_put(out, 2, table->row_count);
        test_put(out, 1, table->info);
        test_put(out, 1, table->type);
        test_put(out, 1, 16);
    }
    test_put_bytes(out, table->rows);
}

static enum us_found find(const struct table *table, int64_t offset, struct us_rule *rule)
{
    struct test_buffer bytes = {.big_endian = table->arch->big_endian};
    put_table(&bytes, table);
    struct us_module module = {table->arch, .sframe = {TEST_TABLE, test_bytes(&bytes)}};
    struct us_site site = {.address = (uint64_t)(START + offset), .exact = true};
    return us_sframe_rule(&module, site, rule);
}

static struct us_rule row(const struct table *table, int64_t offset)
{
    struct us_rule rule;
    assert_int_equal(find(table, offset, &rule), US_FOUND);
    assert_int_equal(rule.via, US_VIA_SFRAME);
    return rule;
}

TEST(every_version_and_layout_gives_the_same_rows)
{
    static const unsigned flags[] = {0, SORTED, FROM_FIELD, SORTED | FROM_FIELD};
    struct table table = {&us_x86_64, .info = 1, .row_count = 4,
                          .rows = TEST_BYTES("\0\0\x03\x08"
                                             "\1\0\x25\x00\x01\xf0\xff"
                                             "\4\0\x44\x10\0\0\0\xf0\xff\xff\xff"
                                             "\0\1\x05\x08\xf0")};
    for (table.version = 1; table.version <= 3; table.version++) {
        for (size_t i = 0; i < US_COUNT_OF(flags); i++) {
            table.flags = flags[i];
            struct us_rule rule = row(&table, 0);
            assert_place(rule.cfa, US_PLACE_REG, 7, 8);
            assert_place(rule.pc, US_PLACE_AT_CFA, 0, -8);
            assert_int_equal(rule.regs[6].kind, US_PLACE_SAME);
            assert_int_equal(rule.regs[3].kind, US_PLACE_UNKNOWN);
            assert_place(row(&table, 3).cfa, US_PLACE_REG, 7, 256);
            assert_place(row(&table, 4).cfa, US_PLACE_REG, 6, 16);
            assert_place(row(&table, 255).regs[6], US_PLACE_AT_CFA, 0, -16);
            assert_int_equal(row(&table, SIZE - 1).regs[6].kind, US_PLACE_SAME); /* popped */
            assert_int_equal(find(&table, -1, &rule), US_NOT_COVERED);
            assert_int_equal(find(&table, SIZE, &rule), US_NOT_COVERED);
        }
    }
}

TEST(the_rows_of_a_plt_repeat)
{
    struct table table = {&us_x86_64, .info = REPEATS, .row_count = 2,
                          .rows = TEST_BYTES("\0\x03\x08\x0b\x03\x10")};
    for (table.version = 1; table.version <= 3; table.version++) {
        assert_int_equal(row(&table, 0x2a).cfa.offset, 8);
        assert_int_equal(row(&table, 0x2b).cfa.offset, 16);
        assert_int_equal(row(&table, 0x30).cfa.offset, 8);
    }
}

TEST(arm64_has_a_link_register_and_signatures)
{
    struct table table = {&us_aarch64, 2, .row_count = 2,
                          .rows = TEST_BYTES("\0\x03\x00\x08\x87\x20\xe8\xe0")};
    assert_place(row(&table, 0).pc, US_PLACE_REG, 30, 0);
    assert_false(row(&table, 0).signed_return);
    struct us_rule rule = row(&table, 8);
    assert_true(rule.signed_return);
    assert_place(rule.pc, US_PLACE_AT_CFA, 0, -24);
    assert_place(rule.regs[29], US_PLACE_AT_CFA, 0, -32);
}

TEST(s390x_scales_the_cfa_and_saves_in_registers)
{
    struct table table = {&us_s390x, 2, .row_count = 2,
                          .rows = TEST_BYTES("\0\x07\x14\xd0\xb8\x08\x07\x00\x00\x03")};
    struct us_rule rule = row(&table, 0);
    assert_place(rule.cfa, US_PLACE_REG, 15, 320);
    assert_place(rule.regs[15], US_PLACE_CFA, 0, -160);
    assert_place(rule.pc, US_PLACE_AT_CFA, 0, -48);
    rule = row(&table, 8);
    assert_place(rule.pc, US_PLACE_REG, 14, 0);
    assert_place(rule.regs[11], US_PLACE_REG, 1, 0);
}

TEST(flexible_rows_follow_a_realigned_stack)
{
    struct table table = {&us_x86_64, 3, .type = 1, .row_count = 2,
                          .rows = TEST_BYTES("\0\x04\x51\x00"
                                             "\x08\x0a\x33\xf8\x00\x33\x00")};
    assert_place(row(&table, 0).cfa, US_PLACE_REG, 10, 0);
    struct us_rule rule = row(&table, 8);
    assert_place(rule.cfa, US_PLACE_AT_REG, 6, -8);
    assert_place(rule.pc, US_PLACE_AT_CFA, 0, -8);
    assert_place(rule.regs[6], US_PLACE_AT_REG, 6, 0);
}

TEST(a_row_without_offsets_claims_to_be_outermost)
{
    struct table table = {&us_x86_64, 2, .row_count = 1, .rows = TEST_BYTES("\0\x01")};
    assert_true(row(&table, 0).outermost);
}

TEST(nonsense_is_malformed)
{
    const struct table tables[] = {
        {&us_x86_64, 4, .row_count = 1, .rows = TEST_BYTES("\0\x03\x08")},
        {&us_x86_64, 2, .row_count = 2, .rows = TEST_BYTES("\0\x03\x08")},
        {&us_x86_64, 2, .info = 3, .row_count = 1, .rows = TEST_BYTES("\0\x03\x08")},
        {&us_x86_64, 2, .row_count = 1, .rows = TEST_BYTES("\0\x63\0\0\0\0\0\0\0\0")},
        {&us_x86_64, 3, .type = 2, .row_count = 1, .rows = TEST_BYTES("\0\x03\x08")},
        {&us_x86_64, 3, .type = 1, .row_count = 1, .rows = TEST_BYTES("\0\x04\x02\x08")},
    };
    struct us_rule rule;
    for (size_t i = 0; i < US_COUNT_OF(tables); i++)
        assert_int_equal(find(&tables[i], 0, &rule), US_MALFORMED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_and_layout_gives_the_same_rows),
        cmocka_unit_test(the_rows_of_a_plt_repeat),
        cmocka_unit_test(arm64_has_a_link_register_and_signatures),
        cmocka_unit_test(s390x_scales_the_cfa_and_saves_in_registers),
        cmocka_unit_test(flexible_rows_follow_a_realigned_stack),
        cmocka_unit_test(a_row_without_offsets_claims_to_be_outermost),
        cmocka_unit_test(nonsense_is_malformed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
