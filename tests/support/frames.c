#include "support/frames.h"

#include "support/unit.h"

#include <elf.h>
#include <stdlib.h>

void test_store(uint8_t *at, unsigned size, bool big_endian, uint64_t value)
{
    for (unsigned i = 0; i < size; i++)
        at[big_endian ? size - 1 - i : i] = (uint8_t)(value >> 8 * i);
}

void test_put(struct test_buffer *buffer, unsigned size, uint64_t value)
{
    assert_true(buffer->size + size <= sizeof buffer->data);
    test_store(buffer->data + buffer->size, size, buffer->big_endian, value);
    buffer->size += size;
}

void test_put_uleb(struct test_buffer *buffer, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        test_put(buffer, 1, value | 0x80);
    test_put(buffer, 1, value);
}

void test_put_sleb(struct test_buffer *buffer, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        test_put(buffer, 1, (uint64_t)value | 0x80);
    test_put(buffer, 1, (uint64_t)value & 0x7f);
}

void test_put_bytes(struct test_buffer *buffer, struct us_bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        test_put(buffer, 1, bytes.data[i]);
}

struct us_bytes test_bytes(const struct test_buffer *buffer)
{
    return (struct us_bytes){buffer->data, buffer->size};
}

static const struct us_region *find(void *context, uint64_t address)
{
    struct test_task *task = context;
    task->finds++;
    for (size_t i = 0; i < 2; i++)
        if (address >= task->regions[i].start && address < task->regions[i].end)
            return &task->regions[i];
    return NULL;
}

static struct us_bytes no_debug_frame(void *owner)
{
    struct test_task *task = owner;
    task->hook_calls++;
    return (struct us_bytes){0};
}

static bool function_at(void *owner, uint64_t address, struct us_function *function)
{
    struct test_task *task = owner;
    task->hook_calls++;
    *function = task->symbol;
    return function->name && address - function->start < function->size;
}

struct test_task *test_task_create(const struct us_arch *arch)
{
    struct test_task *task = calloc(1, sizeof *task);
    if (!task)
        abort();
    task->arch = arch;
    memset(task->text, arch->lr == US_REG_NONE ? 0xcc : 0, sizeof task->text);
    task->table.big_endian = arch->big_endian;
    task->segment = (struct us_segment){TEST_TEXT, {task->text, sizeof task->text}, true};
    task->module = (struct us_module){.arch = arch,
                                      .segments = &task->segment,
                                      .segment_count = 1,
                                      .owner = task,
                                      .debug_frame = no_debug_frame,
                                      .function_at = function_at};
    task->regions[0] =
        (struct us_region){TEST_BIAS + TEST_TEXT, TEST_BIAS + TEST_TEXT + TEST_TEXT_SIZE, TEST_BIAS,
                           &task->module, US_REGION_MODULE};
    task->regions[1] =
        (struct us_region){TEST_OTHER, TEST_OTHER + TEST_TEXT_SIZE, .kind = US_REGION_ANONYMOUS};
    task->space = (struct us_space){find, task, .highest_address = TEST_STACK + TEST_STACK_SIZE};
    us_regs_set(&task->regs, arch->sp, TEST_STACK);
    task->dump_size = TEST_STACK_SIZE;
    task->unwinder = us_unwinder_create();
    assert_non_null(task->unwinder);
    task->result = (struct us_stack){task->frames, .capacity = US_MAX_FRAMES};
    return task;
}

void test_task_destroy(struct test_task *task)
{
    us_unwinder_destroy(task->unwinder);
    us_module_release(&task->module);
    free(task);
}

unsigned test_return_column(const struct us_arch *arch)
{
    unsigned column = 0;
    if (arch->lr == US_REG_NONE)
        return arch->dwarf_pc;
    while (arch->dwarf_register(column) != arch->lr)
        column++;
    return column;
}

static size_t begin_entry(struct test_buffer *table, size_t cie_distance)
{
    test_put(table, 4, 0);
    test_put(table, 4, cie_distance);
    return table->size - 8;
}

static void end_entry(struct test_buffer *table, size_t start)
{
    test_store(table->data + start, 4, table->big_endian, table->size - start - 4);
}

void test_describe(struct test_task *task, uint64_t start, uint64_t size, const char *augmentation,
                   struct us_bytes program)
{
    const struct us_arch *arch = task->arch;
    struct test_buffer *table = &task->table;
    bool pushes = arch->lr == US_REG_NONE;
    size_t cie = begin_entry(table, 0);
    test_put_bytes(table, TEST_BYTES("\1z"));
    test_put_bytes(table,
                   (struct us_bytes){(const uint8_t *)augmentation, strlen(augmentation) + 1});
    test_put_bytes(table, TEST_BYTES("\1\1"));
    test_put(table, 1, test_return_column(arch));
    test_put_bytes(table, TEST_BYTES("\0\x0c"));
    test_put_uleb(table, arch->sp);
    test_put_uleb(table, pushes ? arch->word_size : arch->cfa_bias);
    if (pushes) {
        test_put(table, 1, 0x11);
        test_put_uleb(table, arch->dwarf_pc);
        test_put_sleb(table, -arch->word_size);
    }
    end_entry(table, cie);

    size_t fde = begin_entry(table, table->size + 4 - cie);
    test_put(table, arch->word_size, start);
    test_put(table, arch->word_size, size);
    test_put(table, 1, 0);
    test_put_bytes(table, program);
    end_entry(table, fde);
    task->module.eh_frame = (struct us_section){TEST_TABLE, test_bytes(table)};
}

void test_code(struct test_task *task, uint64_t address, struct us_bytes code)
{
    assert_true(address >= TEST_TEXT && address + code.size <= TEST_TEXT + TEST_TEXT_SIZE);
    memcpy(task->text + (address - TEST_TEXT), code.data, code.size);
}

static struct us_bytes indirect_call(const struct us_arch *arch)
{
    switch (arch->elf_machine) {
    case EM_AARCH64:
        return TEST_BYTES("\x00\x00\x3f\xd6"); /* blr x0 */
    case EM_ARM:
        return TEST_BYTES("\x30\xff\x2f\xe1"); /* blx r0 */
    case EM_PPC:
    case EM_PPC64: /* bctrl */
        return arch->big_endian ? TEST_BYTES("\x4e\x80\x04\x21") : TEST_BYTES("\x21\x04\x80\x4e");
    case EM_RISCV:
        return TEST_BYTES("\xe7\x00\x05\x00"); /* jalr a0 */
    case EM_S390:
        return TEST_BYTES("\x0d\xe1"); /* basr %r14,%r1 */
    case EM_LOONGARCH:
        return TEST_BYTES("\x81\x00\x00\x4c"); /* jirl ra, a0, 0 */
    case EM_MIPS:                              /* jalr t9; nop */
        return arch->big_endian ? TEST_BYTES("\x03\x20\xf8\x09\0\0\0\0")
                                : TEST_BYTES("\x09\xf8\x20\x03\0\0\0\0");
    default:
        return TEST_BYTES("\xff\xd0"); /* call *%rax */
    }
}

uint64_t test_call(struct test_task *task, uint64_t address)
{
    struct us_bytes call = indirect_call(task->arch);
    test_code(task, address - call.size, call);
    return TEST_BIAS + address;
}

void test_stack_word(struct test_task *task, uint64_t offset, uint64_t value)
{
    assert_true(offset <= sizeof task->stack - task->arch->word_size);
    test_store(task->stack + offset, task->arch->word_size, task->arch->big_endian, value);
}

const struct us_stack *test_walk(struct test_task *task, uint64_t pc)
{
    struct us_snapshot snapshot = {
        task->arch, &task->space, &task->regs, {TEST_STACK, {task->stack, task->dump_size}}};
    task->regs.pc = pc;
    us_unwind(task->unwinder, &snapshot, &task->result);
    return &task->result;
}
