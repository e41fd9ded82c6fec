/* Generated call-frame tables, and a made-up task to walk with them. */
#ifndef US_TESTS_FRAMES_H
#define US_TESTS_FRAMES_H

#include "unwind/walk.h"

struct test_buffer {
    bool big_endian;
    size_t size;
    uint8_t data[1 << 14];
};

/* The bytes of a string literal, without its NUL. */
#define TEST_BYTES(literal) ((struct us_bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

#define assert_place(place, expected_kind, expected_reg, expected_offset)                          \
    do {                                                                                           \
        struct us_place actual = (place);                                                          \
        assert_int_equal(actual.kind, expected_kind);                                              \
        assert_int_equal(actual.reg, expected_reg);                                                \
        assert_int_equal(actual.offset, expected_offset);                                          \
    } while (0)

void test_store(uint8_t *at, unsigned size, bool big_endian, uint64_t value);
void test_put(struct test_buffer *buffer, unsigned size, uint64_t value);
void test_put_uleb(struct test_buffer *buffer, uint64_t value);
void test_put_sleb(struct test_buffer *buffer, int64_t value);
void test_put_bytes(struct test_buffer *buffer, struct us_bytes bytes);
struct us_bytes test_bytes(const struct test_buffer *buffer);

/* Link-time addresses, then run-time ones. */
enum {
    TEST_TEXT = 0x1000,
    TEST_TEXT_SIZE = 0x4000,
    TEST_TABLE = 0x8000,
    TEST_BIAS = 0x400000,
    TEST_OTHER = 0x900000, /* a region of TEST_TEXT_SIZE that is no binary */
    TEST_STACK = 0x7f000000,
    TEST_STACK_SIZE = 0x4000,
};

/* One binary whose code is all traps until a test puts something there. */
struct test_task {
    const struct us_arch *arch;
    uint8_t text[TEST_TEXT_SIZE], stack[TEST_STACK_SIZE];
    struct test_buffer table;
    struct us_segment segment;
    struct us_module module;
    struct us_function symbol; /* the only one, if it has a name */
    struct us_region regions[2];
    struct us_space space;
    struct us_regs regs;
    size_t dump_size;
    unsigned finds, hook_calls;

    struct us_unwinder *unwinder;
    struct us_frame frames[US_MAX_FRAMES];
    struct us_stack result;
};

struct test_task *test_task_create(const struct us_arch *arch);
void test_task_destroy(struct test_task *task);

/* Adds an FDE to .eh_frame, before the first walk. Its CIE has factors of 1 and the state at a
 * function's first instruction. */
void test_describe(struct test_task *task, uint64_t start, uint64_t size, const char *augmentation,
                   struct us_bytes program);
void test_code(struct test_task *task, uint64_t address, struct us_bytes code);
/* Puts an indirect call before `address`, and returns the run-time return address. */
uint64_t test_call(struct test_task *task, uint64_t address);
void test_stack_word(struct test_task *task, uint64_t offset, uint64_t value);
/* The DWARF column of the return address. */
unsigned test_return_column(const struct us_arch *arch);

/* Walks from the run-time address `pc`, with SP at TEST_STACK unless the test has changed it. */
const struct us_stack *test_walk(struct test_task *task, uint64_t pc);

#endif
