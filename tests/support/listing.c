#include "support/listing.h"

#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>

void test_load_listing(struct test_listing *listing, enum test_isa isa,
                       const struct test_line *lines, size_t count)
{
    static const char *const names[] = {"arm",         "arm",    "riscv64", "aarch64", "ppc64le",
                                        "loongarch64", "mipsel", "x86_64",  "i386"};
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(lines[i].encoding) / 2;
        uint64_t bits = strtoull(lines[i].encoding, NULL, 16);
        if (isa == TEST_THUMB && length == 4)
            bits = bits << 16 | bits >> 16;
        if (isa >= TEST_X86_64)
            bits = __builtin_bswap64(bits) >> (64 - 8 * length);
        assert_true(size + length <= sizeof listing->bytes);
        for (; length > 0; length--, bits >>= 8)
            listing->bytes[size++] = (uint8_t)bits;
    }
    listing->segment = (struct us_segment){TEST_CODE_ADDRESS, {listing->bytes, size}, true};
    listing->module = (struct us_module){.arch = us_arch_by_name(names[isa], false),
                                         .segments = &listing->segment,
                                         .segment_count = 1};
}

static void write_register(FILE *out, const struct us_arch *arch, unsigned reg)
{
    if (reg == arch->sp || reg == arch->fp || reg == arch->lr)
        (void)fputs(reg == arch->sp ? "sp" : reg == arch->fp ? "fp" : "lr", out);
    else
        (void)fprintf(out, "r%u", reg);
}

static void write_place(FILE *out, const struct us_arch *arch, struct us_place place, bool is_cfa)
{
    if (place.kind == US_PLACE_AT_CFA) {
        (void)fprintf(out, "[%+d]", place.offset);
    } else if (place.kind == US_PLACE_REG) {
        write_register(out, arch, place.reg);
        if (is_cfa || place.offset)
            (void)fprintf(out, "%+d", place.offset);
    } else if (place.kind == US_PLACE_AT_REG) {
        (void)fputc('[', out);
        write_register(out, arch, place.reg);
        (void)fprintf(out, "%+d]", place.offset);
        if (is_cfa || place.addend)
            (void)fprintf(out, "%+d", place.addend);
    } else {
        (void)fprintf(out, "kind %u", place.kind);
    }
}

const char *test_rule_text(struct test_listing *listing, test_source *source, struct us_site site)
{
    struct us_rule rule;
    enum us_found found = source(&listing->module, site, &rule);
    if (found != US_FOUND)
        return found == US_MALFORMED ? "malformed" : "none";
    FILE *out = fmemopen(listing->text, sizeof listing->text, "w");
    assert_non_null(out);
    write_place(out, listing->module.arch, rule.cfa, true);
    (void)fputc(' ', out);
    write_place(out, listing->module.arch, rule.pc, false);
    assert_int_equal(fclose(out), 0);
    return listing->text;
}

static void check_rule(struct test_listing *listing, struct us_site site,
                       const struct test_line *line)
{
    const char *expected = site.exact ? line->rule : line->rule_after_call;
    if (!expected)
        return;
    const char *text = test_rule_text(listing, us_code_rule, site);
    if (strcmp(text, expected) != 0)
        fail_msg("%s \"%s\": %s, not %s", site.exact ? "at" : "after", line->assembly, text,
                 expected);
}

void test_check_rules(enum test_isa isa, const struct test_line *lines, size_t count)
{
    struct test_listing listing;
    test_load_listing(&listing, isa, lines, count);
    enum us_isa known = isa == TEST_THUMB ? US_ISA_COMPACT : US_ISA_PRIMARY;
    uint64_t address = TEST_CODE_ADDRESS;
    for (size_t i = 0; i < count; i++) {
        check_rule(&listing, (struct us_site){address, true, US_ISA_UNKNOWN}, &lines[i]);
        address += strlen(lines[i].encoding) / 2;
        struct us_site after = {address, false, known};
        check_rule(&listing, after, &lines[i]);
        if (lines[i].rule && us_follows_call(&listing.module, after) != !!lines[i].rule_after_call)
            fail_msg("whether \"%s\" is a call", lines[i].assembly);
    }
}
