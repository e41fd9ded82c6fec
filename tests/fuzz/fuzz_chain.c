/* Repairs any chain and joins it to a walk, with any registers and stack words, through any code.
 * Addresses are read as single bytes so that they land in the code. */
#include "base/error.h"
#include "unwind/chain/join.h"

#include <stdlib.h>

enum { CODE = 0x1000, STACK = 0x8000, MOST_ENTRIES = 15, STACK_WORDS = 8, MARKER = 0xff };

static const struct us_region *find(void *context, uint64_t address)
{
    const struct us_region *region = context;
    return address >= region->start && address < region->end ? region : NULL;
}

static uint64_t read_address(struct us_cursor *input)
{
    uint8_t byte = us_read_u8(input);
    if (byte == MARKER)
        return (uint64_t)-512;
    if (byte >= 0xe0)
        return STACK + (byte - 0xe0U) * 8;
    return byte ? CODE + byte : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct us_cursor input = us_cursor_over((struct us_bytes){data, size}, false);
    const struct us_arch *arch = us_arch_at(us_read_u8(&input) % 16);
    if (!arch)
        return 0;
    uint8_t flags = us_read_u8(&input);
    struct us_regs regs = {.pc = read_address(&input)};
    const uint8_t wanted[] = {arch->sp, arch->lr, arch->chain.fp};
    for (size_t i = 0; i < US_COUNT_OF(wanted); i++) {
        uint64_t value = flags >> i & 1 ? read_address(&input) : 0;
        if (wanted[i] != US_REG_NONE && flags >> i & 1)
            us_regs_set(&regs, wanted[i], value);
    }

    uint64_t entries[MOST_ENTRIES];
    uint32_t count = us_read_u8(&input) % (MOST_ENTRIES + 1);
    for (uint32_t i = 0; i < count; i++)
        entries[i] = read_address(&input);
    uint8_t words[STACK_WORDS * 8] = {0};
    for (size_t at = 0; at < (size_t)STACK_WORDS * arch->word_size; at += arch->word_size) {
        uint64_t word = read_address(&input);
        for (size_t i = 0; i < arch->word_size; i++)
            words[at + (arch->big_endian ? arch->word_size - 1 - i : i)] = (uint8_t)(word >> 8 * i);
    }

    struct us_segment segment = {CODE, us_read_bytes(&input, us_cursor_left(&input)), true};
    struct us_module module = {
        .arch = arch, .segments = &segment, .segment_count = 1, .entry = CODE};
    struct us_region region = {CODE, CODE + segment.bytes.size, 0, &module,
                               flags & 0x40 ? US_REGION_NO_BINARY : US_REGION_MODULE};
    struct us_space space = {.find = find, .context = &region, .highest_address = STACK};
    struct us_snapshot snapshot = {.arch = arch,
                                   .space = &space,
                                   .regs = &regs,
                                   .stack = {STACK, {words, flags & 8 ? sizeof words : 0}}};
    struct us_chain chain = {.entries = {(const uint8_t *)entries, count, US_HOST_BIG_ENDIAN},
                             .has_pc = flags & 0x10,
                             .user_ip = flags & 0x20 ? regs.pc : 0};

    struct us_stack stack = {.capacity = flags & 0x80 ? 2 : 2 * MOST_ENTRIES};
    stack.frames = malloc(2 * stack.capacity * sizeof *stack.frames);
    struct us_unwinder *unwinder = us_unwinder_create();
    if (unwinder && stack.frames) {
        us_repair_chain(unwinder, &snapshot, &chain, &stack);
        if (stack.count > stack.capacity || (stack.count && !stack.frames[0].exact) ||
            (chain.has_pc && (!stack.count || stack.frames[0].ip != (regs.pc & arch->code_mask))))
            abort();
        us_unwind(unwinder, &snapshot, &stack);
        size_t walked = stack.count;
        if (stack.end != US_END_ROOT && count)
            us_join_chain(unwinder, &snapshot, &chain, &stack);
        if (stack.count < walked || stack.count > stack.capacity)
            abort();
    }
    us_unwinder_destroy(unwinder);
    us_module_release(&module);
    free(stack.frames);
    return 0;
}
