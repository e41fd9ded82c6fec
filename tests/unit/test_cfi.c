/* DWARF call-frame information: finding an FDE, and running its program. */
#include "support/frames.h"
#include "support/unit.h"

#include "base/error.h"
#include "unwind/sources.h"

enum { RBX = 3, RBP = 6, RSP = 7, START = 0x1100, SIZE = 0x100 };

static struct us_site pc_at(uint64_t address)
{
    return (struct us_site){.address = address, .exact = true};
}

static enum us_found run(const struct us_arch *arch, const char *augmentation,
                         struct us_bytes program, uint64_t offset, struct us_rule *rule)
{
    struct test_task *task = test_task_create(arch);
    test_describe(task, START, 1 << 20, augmentation, program);
    enum us_found found = us_eh_frame_rule(&task->module, pc_at(START + offset), rule);
    test_task_destroy(task);
    return found;
}

static struct us_rule row(const struct us_arch *arch, struct us_bytes program, uint64_t offset)
{
    struct us_rule rule;
    assert_int_equal(run(arch, "", program, offset, &rule), US_FOUND);
    return rule;
}

TEST(every_advance_starts_a_row)
{
    struct us_bytes program = TEST_BYTES("\x44\x0e\x10"
                                         "\x02\x80\x0e\x18"
                                         "\x03\x00\x01\x0e\x20"
                                         "\x04\x00\x00\x01\x00\x0e\x28"
                                         "\x01\x00\x11\x02\0\0\0\0\0\x0e\x30");
    static const uint64_t starts[] = {4, 0x84, 0x184, 0x10184, 0x20000};
    for (size_t i = 0; i < US_COUNT_OF(starts); i++) {
        assert_int_equal(row(&us_x86_64, program, starts[i] - 1).cfa.offset, 8 + 8 * i);
        assert_int_equal(row(&us_x86_64, program, starts[i]).cfa.offset, 16 + 8 * i);
    }
}

TEST(every_way_to_describe_a_register)
{
    struct us_rule rule = row(&us_x86_64,
                              TEST_BYTES("\x12\x06\x20\x2e\x10\x00"
                                         "\x80\x08"
                                         "\x05\x01\x10"
                                         "\x11\x02\x70"
                                         "\x2f\x03\x18"
                                         "\x14\x04\x08"
                                         "\x15\x05\x78"
                                         "\x09\x08\x0c"
                                         "\x07\x09"
                                         "\x8a\x08\x08\x0a"
                                         "\x10\x0b\x02\x77\x00"
                                         "\x16\x0c\x01\x30"
                                         "\x09\x0d\x21"
                                         "\x05\x63\x08"),
                              0);
    assert_place(rule.cfa, US_PLACE_REG, RBP, 32);
    assert_place(rule.pc, US_PLACE_AT_CFA, 0, -8);
    assert_place(rule.regs[0], US_PLACE_AT_CFA, 0, 8);
    assert_place(rule.regs[1], US_PLACE_AT_CFA, 0, 16);
    assert_place(rule.regs[2], US_PLACE_AT_CFA, 0, -16);
    assert_place(rule.regs[3], US_PLACE_AT_CFA, 0, -24);
    assert_place(rule.regs[4], US_PLACE_CFA, 0, 8);
    assert_place(rule.regs[5], US_PLACE_CFA, 0, -8);
    assert_place(rule.regs[8], US_PLACE_REG, 12, 0);
    assert_place(rule.regs[9], US_PLACE_UNKNOWN, 0, 0);
    assert_place(rule.regs[10], US_PLACE_SAME, 0, 0);
    assert_place(rule.regs[11], US_PLACE_AT_EXPRESSION, 0, 2);
    assert_place(rule.regs[12], US_PLACE_EXPRESSION, 0, 1);
    assert_place(rule.regs[13], US_PLACE_UNKNOWN, 0, 0);
    assert_int_equal(rule.via, US_VIA_CFI);
    assert_false(rule.outermost);
}

TEST(restore_goes_back_to_the_cie)
{
    struct us_bytes program = TEST_BYTES("\x07\x10\x83\x08\x41\x06\x10\xc3");
    assert_true(row(&us_x86_64, program, 0).outermost);
    struct us_rule rule = row(&us_x86_64, program, 1);
    assert_false(rule.outermost);
    assert_place(rule.pc, US_PLACE_AT_CFA, 0, -8);
    assert_place(rule.regs[RBX], US_PLACE_SAME, 0, 0);
}

TEST(the_cfa_comes_back_from_an_expression)
{
    struct us_bytes program = TEST_BYTES("\x0e\x10\x41\x0f\x02\x76\x00\x41\x0d\x07");
    assert_int_equal(row(&us_x86_64, program, 1).cfa.kind, US_PLACE_EXPRESSION);
    assert_place(row(&us_x86_64, program, 2).cfa, US_PLACE_REG, RSP, 16);
}

TEST(remembered_state_carries_the_cfa_and_the_signature)
{
    struct us_bytes program =
        TEST_BYTES("\x2d\x44\x0e\x20\x11\x1e\x68\x44\x0a\xde\x0e\x00\x44\x2d\x44\x0b");
    assert_true(row(&us_aarch64, program, 8).signed_return);
    struct us_rule rule = row(&us_aarch64, program, 12);
    assert_false(rule.signed_return);
    assert_place(rule.pc, US_PLACE_REG, 30, 0);
    rule = row(&us_aarch64, program, 16);
    assert_true(rule.signed_return);
    assert_place(rule.cfa, US_PLACE_REG, 31, 32);
    assert_place(rule.pc, US_PLACE_AT_CFA, 0, -24);
}

TEST(newer_signing_opcodes_and_the_second_key)
{
    struct us_rule rule;
    assert_true(row(&us_aarch64, TEST_BYTES("\x2c"), 0).signed_return);
    assert_true(row(&us_aarch64, TEST_BYTES("\x2b\x02\x7c"), 0).signed_return);
    assert_false(row(&us_aarch64, TEST_BYTES("\x2d\x2b\x00\x00"), 0).signed_return);
    assert_int_equal(run(&us_aarch64, "BG", TEST_BYTES("\x2d"), 0, &rule), US_FOUND);
    assert_true(rule.signed_return);
}

TEST(a_popped_register_is_itself_again_but_one_in_the_red_zone_is_not)
{
    struct us_bytes popped = TEST_BYTES("\x0e\x10\x11\x06\x70\x41\x0e\x08");
    assert_place(row(&us_x86_64, popped, 1).regs[RBP], US_PLACE_SAME, 0, 0);
    assert_place(row(&us_x86_64, TEST_BYTES("\x11\x06\x70"), 0).regs[RBP], US_PLACE_AT_CFA, 0, -16);
    /* powerpc drops the frame first, and loads the registers from beneath SP afterwards. */
    struct us_bytes dropped = TEST_BYTES("\x0e\x20\x11\x1f\x78\x44\x0e\x00");
    assert_place(row(&us_ppc64le, dropped, 4).regs[31], US_PLACE_AT_CFA, 0, -8);
}

TEST(s390x_has_its_sp_beneath_the_cfa)
{
    assert_place(row(&us_s390x, TEST_BYTES(""), 0).regs[15], US_PLACE_CFA, 0, -160);
}

TEST(a_table_without_epilogues_or_with_a_save_above_its_frame_is_doubtful)
{
    assert_true(row(&us_aarch64, TEST_BYTES("\x44\x9e\x08\x0e\x10\x48\x0e\x00"), 0).doubtful);
    assert_true(row(&us_aarch64, TEST_BYTES("\x48\x0e\x10"), 0).doubtful);
    assert_false(row(&us_aarch64, TEST_BYTES("\x44\x0e\x10\x48\x0e\x00"), 0).doubtful);
}

TEST(nonsense_is_malformed)
{
    const struct us_bytes programs[] = {
        TEST_BYTES("\x0b"),                     /* nothing remembered */
        TEST_BYTES("\x17\x00"),                 /* no such opcode */
        TEST_BYTES("\x0c\x07"),                 /* cut short */
        TEST_BYTES("\x0f\x7f\x30"),             /* an expression longer than the FDE */
        TEST_BYTES("\x0e\x80\x80\x80\x80\x10"), /* a frame of 4 GB */
    };
    struct us_rule rule;
    for (size_t i = 0; i < US_COUNT_OF(programs); i++)
        assert_int_equal(run(&us_x86_64, "", programs[i], 0, &rule), US_MALFORMED);
}

TEST(sixteen_states_can_be_remembered)
{
    uint8_t program[17];
    struct us_rule rule;
    memset(program, 0x0a, sizeof program);
    assert_int_equal(run(&us_x86_64, "", (struct us_bytes){program, 16}, 0, &rule), US_FOUND);
    assert_int_equal(run(&us_x86_64, "", (struct us_bytes){program, 17}, 0, &rule), US_MALFORMED);
}

/* The containers. */

struct format {
    bool debug_frame, wide;
    unsigned version, encoding;
};

static void put_encoded(struct test_task *task, unsigned encoding, uint64_t value)
{
    struct test_buffer *table = &task->table;
    unsigned word_size = task->arch->word_size;
    unsigned size = encoding & 7 ? 1U << ((encoding & 7) - 1) : word_size;
    if (encoding & 0x80)
        test_store(task->text + (value - TEST_TEXT), word_size, table->big_endian, value);
    if ((encoding & 0x70) == 0x10)
        value -= TEST_TABLE + table->size;
    while (encoding == 0x50 && table->size % size)
        test_put(table, 1, 0);
    if ((encoding & 15) == 1)
        test_put_uleb(table, value);
    else if ((encoding & 15) == 9)
        test_put_sleb(table, (int64_t)value);
    else
        test_put(table, size, value);
}

static size_t put_length_and_id(struct test_buffer *table, struct format format, uint64_t id)
{
    if (format.wide)
        test_put(table, 4, UINT32_MAX);
    test_put(table, format.wide ? 8 : 4, 0);
    size_t body = table->size;
    test_put(table, format.wide && format.debug_frame ? 8 : 4, id);
    return body;
}

static void mend_length(struct test_buffer *table, struct format format, size_t body)
{
    unsigned size = format.wide ? 8 : 4;
    test_store(table->data + body - size, size, table->big_endian, table->size - body);
}

/* Factors of 4 and -4; the CFA is register 2, and the return address is in register 5. */
static void put_cie(struct test_task *task, struct format format)
{
    struct test_buffer *table = &task->table;
    size_t body = put_length_and_id(table, format, format.debug_frame ? UINT64_MAX : 0);
    test_put(table, 1, format.version);
    test_put_bytes(table, format.debug_frame ? TEST_BYTES("\0") : TEST_BYTES("zPLR\0"));
    if (format.version == 4) {
        test_put(table, 1, task->arch->word_size);
        test_put(table, 1, 0);
    }
    test_put_bytes(table, TEST_BYTES("\x04\x7c\x05"));
    if (!format.debug_frame) {
        test_put_bytes(table, TEST_BYTES("\x07\x9b\1\2\3\4\x1b"));
        test_put(table, 1, format.encoding);
    }
    test_put_bytes(table, TEST_BYTES("\x0c\x02\x00"));
    mend_length(table, format, body);
}

/* From its second instruction on, the CFA's offset is `mark` times 4. */
static size_t put_fde(struct test_task *task, struct format format, uint64_t start, int mark)
{
    struct test_buffer *table = &task->table;
    size_t offset = table->size;
    uint64_t id = format.debug_frame ? 0 : offset + (format.wide ? 12 : 4);
    size_t body = put_length_and_id(table, format, id);
    put_encoded(task, format.encoding, start);
    put_encoded(task, format.encoding & 15, SIZE);
    if (!format.debug_frame)
        test_put_bytes(table, TEST_BYTES("\4\xff\xff\xff\xff"));
    test_put_bytes(table, TEST_BYTES("\x41\x13"));
    test_put_sleb(table, -mark);
    mend_length(table, format, body);
    return offset;
}

static struct us_bytes table_as_debug_frame(void *owner)
{
    struct test_task *task = owner;
    return test_bytes(&task->table);
}

static enum us_found rule_from_table(struct us_module *module, struct us_site site,
                                     struct us_rule *rule)
{
    return module->debug_frame == table_as_debug_frame ? us_debug_frame_rule(module, site, rule)
                                                       : us_eh_frame_rule(module, site, rule);
}

static void assert_both_functions(struct us_module *module)
{
    struct us_rule rule;
    for (uint64_t start = START; start <= START + 2 * SIZE; start += 2 * SIZE) {
        assert_int_equal(rule_from_table(module, pc_at(start - 1), &rule), US_NOT_COVERED);
        assert_int_equal(rule_from_table(module, pc_at(start + SIZE), &rule), US_NOT_COVERED);
        assert_int_equal(rule_from_table(module, pc_at(start + 3), &rule), US_FOUND);
        assert_place(rule.cfa, US_PLACE_REG, 2, 0);
        assert_place(rule.pc, US_PLACE_REG, 5, 0);
        /* A return address belongs to the instruction before it. */
        assert_int_equal(rule_from_table(module, (struct us_site){.address = start + SIZE}, &rule),
                         US_FOUND);
        assert_int_equal(rule.cfa.offset, start == START ? 4 : 8);
    }
}

static void check_format(struct format format)
{
    for (size_t i = 0; us_arch_at(i); i++) {
        struct test_task *task = test_task_create(us_arch_at(i));
        put_cie(task, format);
        put_fde(task, format, START + 2 * SIZE, 2);
        put_fde(task, format, START, 1);
        if (format.debug_frame)
            task->module.debug_frame = table_as_debug_frame;
        else
            task->module.eh_frame = (struct us_section){TEST_TABLE, test_bytes(&task->table)};
        assert_both_functions(&task->module);
        test_task_destroy(task);
    }
}

TEST(every_pointer_encoding_on_every_architecture)
{
    static const uint8_t encodings[] = {0x00, 0x01, 0x02, 0x03, 0x04, 0x08, 0x09, 0x0a, 0x0b, 0x0c,
                                        0x10, 0x19, 0x1a, 0x1b, 0x1c, 0x23, 0x33, 0x43, 0x50, 0x9b};
    for (size_t i = 0; i < US_COUNT_OF(encodings); i++)
        check_format((struct format){.version = 1, .encoding = encodings[i]});
}

TEST(every_version_in_32_and_64_bit_dwarf)
{
    static const unsigned versions[] = {1, 3, 4};
    for (size_t i = 0; i < US_COUNT_OF(versions); i++)
        for (unsigned kind = 0; kind < 4; kind++)
            check_format((struct format){kind & 1, kind & 2, .version = versions[i]});
}

TEST(the_header_is_searched_in_place_and_finds_a_nameless_eh_frame)
{
    enum { HEADER = 0x7000 };
    static const uint8_t row_encodings[] = {0x3b, 0xff};
    for (size_t i = 0; i < US_COUNT_OF(row_encodings); i++) {
        struct test_task *task = test_task_create(&us_ppc);
        struct format format = {.version = 1, .encoding = 0x1b};
        put_cie(task, format);
        struct test_buffer header = {.big_endian = true};
        test_put(&header, 4, 0x011b0300U | row_encodings[i]);
        test_put(&header, 4, TEST_TABLE - (HEADER + 4));
        test_put(&header, 4, 2);
        for (int mark = 1; mark <= 2; mark++) {
            uint64_t start = mark == 1 ? START : START + 2 * SIZE;
            test_put(&header, 4, start - HEADER);
            test_put(&header, 4, TEST_TABLE + put_fde(task, format, start, mark) - HEADER);
        }
        test_put(&task->table, 4, 0);
        test_put_bytes(&task->table, TEST_BYTES("whatever follows in the segment"));
        task->segment = (struct us_segment){TEST_TABLE, test_bytes(&task->table), false};
        task->module.eh_frame_hdr = (struct us_section){HEADER, test_bytes(&header)};
        assert_both_functions(&task->module);
        assert_int_equal(atomic_load(&task->module.eh_frame_index) == NULL, i == 0);
        test_task_destroy(task);
    }
}

TEST(a_discarded_function_describes_nothing)
{
    struct us_rule rule;
    struct test_task *task = test_task_create(&us_arm);
    test_describe(task, 0, 0x2000, "", TEST_BYTES(""));
    assert_int_equal(us_eh_frame_rule(&task->module, pc_at(START), &rule), US_NOT_COVERED);
    test_task_destroy(task);
}

TEST(a_table_cut_short_keeps_its_whole_entries)
{
    struct us_rule rule;
    struct test_task *task = test_task_create(&us_x86_64);
    test_describe(task, START, SIZE, "", TEST_BYTES(""));
    test_describe(task, START + SIZE, SIZE, "", TEST_BYTES(""));
    task->module.eh_frame.bytes.size--;
    assert_int_equal(us_eh_frame_rule(&task->module, pc_at(START), &rule), US_FOUND);
    assert_int_equal(task->hook_calls, 0);
    assert_int_equal(us_eh_frame_rule(&task->module, pc_at(START + SIZE), &rule), US_MALFORMED);
    test_task_destroy(task);
}

TEST(a_signal_frame_is_found_at_its_first_byte)
{
    struct us_rule rule;
    struct test_task *task = test_task_create(&us_x86_64);
    test_describe(task, START, SIZE, "S", TEST_BYTES(""));
    assert_int_equal(us_eh_frame_rule(&task->module, (struct us_site){.address = START}, &rule),
                     US_FOUND);
    assert_true(rule.signal_frame);
    assert_int_equal(rule.via, US_VIA_SIGNAL);
    test_task_destroy(task);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_advance_starts_a_row),
        cmocka_unit_test(every_way_to_describe_a_register),
        cmocka_unit_test(restore_goes_back_to_the_cie),
        cmocka_unit_test(the_cfa_comes_back_from_an_expression),
        cmocka_unit_test(remembered_state_carries_the_cfa_and_the_signature),
        cmocka_unit_test(newer_signing_opcodes_and_the_second_key),
        cmocka_unit_test(a_popped_register_is_itself_again_but_one_in_the_red_zone_is_not),
        cmocka_unit_test(s390x_has_its_sp_beneath_the_cfa),
        cmocka_unit_test(a_table_without_epilogues_or_with_a_save_above_its_frame_is_doubtful),
        cmocka_unit_test(nonsense_is_malformed),
        cmocka_unit_test(sixteen_states_can_be_remembered),
        cmocka_unit_test(every_pointer_encoding_on_every_architecture),
        cmocka_unit_test(every_version_in_32_and_64_bit_dwarf),
        cmocka_unit_test(the_header_is_searched_in_place_and_finds_a_nameless_eh_frame),
        cmocka_unit_test(a_discarded_function_describes_nothing),
        cmocka_unit_test(a_table_cut_short_keeps_its_whole_entries),
        cmocka_unit_test(a_signal_frame_is_found_at_its_first_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
