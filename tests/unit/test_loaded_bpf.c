/* The kernel here is made up: this program's syscall() takes the place of the C library's. */
#include "record/loaded_bpf.h"
#include "support/unit.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <unistd.h>

/* A header; an int, a prototype with one parameter and two functions; their names. */
static const struct {
    uint32_t words[21];
    char strings[40];
} types = {{0, 24, 0, 60, 60,        40, 0,  1U << 24,  4, 32, 0, 13U << 24 | 1,
            1, 0,  1, 1,  12U << 24, 2,  28, 12U << 24, 2},
           "\0a_name_longer_than_sixteen"
           "\0inner"};

static int asked;
static uint32_t asked_id;

static void describe_program(struct bpf_prog_info *info)
{
    bool has_types = asked_id == 7;
    info->nr_jited_ksyms = has_types ? 2 : 1;
    info->btf_id = has_types;
    memcpy(info->name, "old", 4);
    for (uint32_t i = 0; i < info->nr_jited_ksyms; i++) {
        ((uint64_t *)(uintptr_t)info->jited_ksyms)[i] = asked_id << 12 | i << 8;
        ((uint32_t *)(uintptr_t)info->jited_func_lens)[i] = 40 + i;
        ((struct bpf_func_info *)(uintptr_t)info->func_info)[i].type_id = 3 + i;
        memcpy((char *)(uintptr_t)info->prog_tags + 8 * i, (uint8_t[8]){0xab, [7] = (uint8_t)i}, 8);
    }
}

static void describe_types(struct bpf_btf_info *info)
{
    if (info->btf)
        memcpy((void *)(uintptr_t)info->btf, &types, sizeof types);
    info->btf_size = sizeof types;
}

long syscall(long number, ...) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    va_list arguments;
    va_start(arguments, number);
    int command = va_arg(arguments, int);
    union bpf_attr *attr = va_arg(arguments, union bpf_attr *);
    va_end(arguments);
    if (command == BPF_PROG_GET_NEXT_ID) {
        attr->next_id = attr->start_id ? attr->start_id + 1 : 7;
        return attr->next_id > 8 ? -1 : 0;
    }
    if (command != BPF_OBJ_GET_INFO_BY_FD) {
        asked = command;
        asked_id = attr->start_id;
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
    if (asked == BPF_PROG_GET_FD_BY_ID)
        describe_program((void *)(uintptr_t)attr->info.info);
    else
        describe_types((void *)(uintptr_t)attr->info.info);
    return 0;
}

static void each_function_is_named_as_the_kernel_names_it(void **state)
{
    (void)state;
    static const struct us_ksymbol_fields expected[] = {
        {0x7000, 40, false, "bpf_prog_ab00000000000000_a_name_longer_than_sixteen"},
        {0x7100, 41, false, "bpf_prog_ab00000000000001_inner"},
        {0x8000, 40, false, "bpf_prog_ab00000000000000_old"},
    };
    struct us_event event = {.big_endian = US_HOST_BIG_ENDIAN};
    struct us_encoder out = {.big_endian = US_HOST_BIG_ENDIAN};
    us_synthesize_loaded_bpf(&out, &(struct us_stamp){.event = &event});
    size_t at = 0;
    for (size_t i = 0; i < US_COUNT_OF(expected); i++) {
        assert_true(at < out.bytes.count);
        const uint8_t *bytes = out.bytes.items + at;
        struct us_record record = {.event = &event,
                                   .bytes = {bytes, us_load16(bytes + 6, US_HOST_BIG_ENDIAN)}};
        struct us_ksymbol_fields symbol;
        assert_true(us_parse_ksymbol(&record, &symbol));
        assert_string_equal(symbol.name, expected[i].name);
        assert_int_equal(symbol.address, expected[i].address);
        assert_int_equal(symbol.length, expected[i].length);
        at += record.bytes.size;
    }
    assert_int_equal(at, out.bytes.count);
    us_encoder_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_function_is_named_as_the_kernel_names_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
