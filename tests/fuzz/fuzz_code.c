/* Code reading on every CPU, and exidx. The first byte picks the CPU, the second how it is asked,
 * the next two the site; the rest is a binary's one segment. */
#include "unwind/sources.h"

#include <stdlib.h>

enum { HEADER = 4, BASE = 0x1000, EXIDX_SIZE = 16 };

static bool segment_is_a_function(void *owner, uint64_t address, struct us_function *function)
{
    const struct us_segment *segment = owner;
    *function = (struct us_function){BASE, segment->bytes.size, "f", US_ISA_UNKNOWN};
    return address - BASE < segment->bytes.size;
}

static void check_place(struct us_place place)
{
    bool has_register = place.kind >= US_PLACE_REG && place.kind <= US_PLACE_AT_POINTER;
    if (place.kind > US_PLACE_AT_POINTER || (has_register && place.reg >= US_REG_COUNT))
        abort();
}

static void check_rule(const struct us_rule *rule)
{
    if (rule->cfa.kind != US_PLACE_REG && rule->cfa.kind != US_PLACE_AT_REG)
        abort();
    check_place(rule->cfa);
    check_place(rule->pc);
    for (unsigned reg = 0; reg < US_REG_COUNT; reg++)
        check_place(rule->regs[reg]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct us_arch *arch = size < HEADER ? NULL : us_arch_at(data[0] % 16);
    if (!arch)
        return 0;
    struct us_segment segment = {BASE, {data + HEADER, size - HEADER}, true};
    struct us_module module = {.arch = arch, .segments = &segment, .segment_count = 1};
    if (data[1] & 2) {
        module.owner = &segment;
        module.function_at = segment_is_a_function;
    }
    if (segment.bytes.size >= EXIDX_SIZE)
        module.exidx = (struct us_section){BASE, {segment.bytes.data, EXIDX_SIZE}};
    struct us_site site = {.address = BASE + us_load16(data + 2, false) % (segment.bytes.size + 1),
                           .exact = data[1] & 1,
                           .isa = (enum us_isa)(data[1] / 4 % 3)};

    struct us_rule rule;
    (void)us_follows_call(&module, site);
    if (us_code_rule(&module, site, &rule) == US_FOUND)
        check_rule(&rule);
    if (us_exidx_rule(&module, site, &rule) == US_FOUND)
        check_rule(&rule);
    return 0;
}
