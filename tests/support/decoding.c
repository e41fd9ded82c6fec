#include "support/decoding.h"

#include "support/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct listing {
    uint8_t bytes[64];
    size_t size, start, end;
};

static struct listing parse_hex(const char *hex)
{
    struct listing listing = {0};
    for (; *hex; hex++) {
        if (*hex == '|') {
            listing.start = listing.size;
        } else if (*hex == '/') {
            listing.end = listing.size;
        } else if (*hex != ' ') {
            const char digits[] = {hex[0], hex[1], 0};
            listing.bytes[listing.size++] = (uint8_t)strtoul(digits, NULL, 16);
            hex++;
        }
    }
    listing.end = listing.end ? listing.end : listing.size;
    return listing;
}

static void print_reg(FILE *out, unsigned reg, const char *none)
{
    if (reg < US_REG_TEMP)
        fprintf(out, "r%u", reg);
    else
        fputs(reg == US_REG_TEMP ? "t" : none, out);
}

static void print_sum(FILE *out, const struct us_effect *effect)
{
    print_reg(out, effect->base, "");
    if (effect->base == US_REG_NONE)
        fprintf(out, "%#" PRIx64, (uint64_t)effect->value);
    else if (effect->value)
        fprintf(out, "%+" PRId64, effect->value);
}

static void print_memory(FILE *out, const struct us_effect *effect)
{
    fputc('[', out);
    print_sum(out, effect);
    fprintf(out, "]:%s%u", effect->op == US_OP_LOAD_SIGNED ? "s" : "", effect->size);
}

static void print_effect(FILE *out, const struct us_effect *effect)
{
    if (effect->op == US_OP_LIMIT) {
        fprintf(out, "limit %" PRId64, effect->value);
        return;
    }
    if (effect->op == US_OP_STORE)
        print_memory(out, effect);
    else
        print_reg(out, effect->reg, "");
    fputc('=', out);
    switch (effect->op) {
    case US_OP_STORE:
        print_reg(out, effect->reg, "?");
        break;
    case US_OP_LOAD:
    case US_OP_LOAD_SIGNED:
        print_memory(out, effect);
        break;
    case US_OP_ADD_REG:
    case US_OP_SUB_REG:
        print_reg(out, effect->base, "0");
        fputc(effect->op == US_OP_ADD_REG ? '+' : '-', out);
        print_reg(out, effect->index, "0");
        if (effect->value)
            fprintf(out, "<<%" PRId64, effect->value);
        break;
    case US_OP_AND:
    case US_OP_OR:
        print_reg(out, effect->base, "0");
        fprintf(out, "%c%" PRId64, effect->op == US_OP_AND ? '&' : '|', effect->value);
        break;
    case US_OP_SIGN:
        fputs("signed", out);
        break;
    default:
        print_sum(out, effect);
        fputs(effect->op == US_OP_INDEX ? "+index" : "", out);
    }
}

/* Each part is followed by a space. */
static void print_insn(FILE *out, const struct us_insn *insn)
{
    static const char *const flows[] = {"", "jump ", "call ", "return ", "syscall ", "trap "};
    fputs(insn->padding ? "padding " : "", out);
    fputs(insn->condition != US_ALWAYS ? "if " : "", out);
    for (unsigned i = 0; i < insn->effect_count; i++) {
        print_effect(out, &insn->effects[i]);
        fputc(' ', out);
    }
    for (unsigned reg = 0; reg <= US_REG_TEMP; reg++)
        if (insn->clobbers >> reg & 1) {
            print_reg(out, reg, "");
            fputs("=? ", out);
        }
    fputs(flows[insn->flow], out);
    if (insn->flow == US_FLOW_JUMP || insn->flow == US_FLOW_CALL || insn->flow == US_FLOW_RETURN) {
        print_reg(out, insn->target_reg, "");
        if (insn->target_reg == US_REG_NONE)
            fprintf(out, "%" PRIx64, insn->target);
        fputc(' ', out);
    }
    if (insn->popped)
        fprintf(out, "popping %u ", insn->popped);
}

void assert_decoding(const struct us_arch *arch, uint8_t extensions, struct decoding expected)
{
    bool compact = expected.hex[0] == '~';
    struct listing listing = parse_hex(expected.hex + compact);
    struct us_code code = {.arch = arch,
                           .bytes = {listing.bytes, listing.size},
                           .offset = listing.start,
                           .address = DECODING_ADDRESS,
                           .compact = compact,
                           .extensions = extensions};
    struct us_insn insn;
    char text[1024] = "invalid";
    if (us_decode(&code, &insn)) {
        FILE *out = fmemopen(text, sizeof text, "w");
        assert_non_null(out);
        print_insn(out, &insn);
        long size = ftell(out);
        fclose(out);
        text[size > 0 ? size - 1 : 0] = 0;
        if (insn.length != listing.end - listing.start)
            fail_msg("%s: length %u", expected.hex, insn.length);
        code.bytes.size = listing.end - 1;
        if (us_decode(&code, &insn))
            fail_msg("%s: decoded without its last byte", expected.hex);
    }
    if (strcmp(text, expected.meaning) != 0)
        fail_msg("%s: \"%s\", not \"%s\"", expected.hex, text, expected.meaning);
}

void assert_decodings(const struct us_arch *arch, const struct decoding *cases, size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_decoding(arch, 0, cases[i]);
}

bool ends_with_call(const struct us_arch *arch, const char *hex)
{
    bool compact = hex[0] == '~';
    struct listing listing = parse_hex(hex + compact);
    struct us_code code = {.arch = arch,
                           .bytes = {listing.bytes, listing.size},
                           .offset = listing.size,
                           .address = DECODING_ADDRESS,
                           .compact = compact};
    return arch->decoder->follows_call(&code);
}

static void assert_is_slot(unsigned reg)
{
    assert_true(reg <= US_REG_TEMP || reg == US_REG_NONE);
}

void assert_decodes_noise_safely(const struct us_arch *arch)
{
    enum { ROUNDS = 20000, SIZE = 24 };
    uint8_t *bytes = malloc(SIZE); /* on the heap, where a sanitizer guards both ends */
    assert_non_null(bytes);
    uint64_t seed = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (size_t at = 0; at < SIZE; at += 8)
            memcpy(bytes + at, &(uint64_t){test_random(&seed)}, 8);
        bool compact = arch->decoder->looks_compact && round & 8;
        for (size_t offset = 0; offset <= SIZE;
             offset += us_insn_alignment(arch->decoder, compact)) {
            struct us_code code = {arch, {bytes, SIZE}, offset, test_random(&seed) * 4, compact,
                                   0,    round & 7};
            struct us_insn insn;
            arch->decoder->follows_call(&code);
            if (!us_decode(&code, &insn))
                continue;
            assert_in_range(insn.length, 1, SIZE - offset);
            assert_is_slot(insn.target_reg);
            assert_int_equal(insn.clobbers >> US_REG_TEMP >> 1, 0);
            for (unsigned i = 0; i < insn.effect_count; i++) {
                assert_is_slot(insn.effects[i].reg);
                assert_is_slot(insn.effects[i].base);
                assert_is_slot(insn.effects[i].index);
            }
        }
    }
    free(bytes);
}
