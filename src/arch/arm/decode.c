/* 32-bit ARM: the choice of instruction set, IT blocks, and the constants among the code. */
#include "arch/arm/decode.h"

enum {
    MOV_LR_PC = 0x01a0e00f,
    LITERAL_REACH = 4096,
    LONGEST_IT_BLOCK = 14, /* bytes from an IT to the last instruction that it governs */
};

static bool starts_pair(uint32_t half)
{
    return half >= 0xe800;
}

/* The state is the CPU's ITSTATE: a condition, then a mask that shifts out. */
static uint8_t advance_block(uint8_t state)
{
    return state & 7 ? (uint8_t)((state & 0xe0) | (state << 1 & 0x1f)) : 0;
}

static bool decode_thumb(const struct us_code *code, struct us_arm_decoding *to)
{
    struct us_insn *insn = to->insn;
    uint32_t half = us_arm_half_at(code, 0);
    to->pc = code->address + 4;
    insn->next_state = advance_block(code->state);
    if (code->state)
        insn->condition = us_arm_condition(code->state >> 4);
    insn->length = starts_pair(half) ? 4 : 2;
    if (starts_pair(half))
        return us_arm_decode_pair(to, half << 16 | us_arm_half_at(code, 2));
    /* Zero would be "movs r0, r0", but two of them are a gap or a constant. */
    return us_arm_word_at(code, 0) != 0 && us_arm_decode_half(to, half, code->state != 0);
}

static bool decode_arm(const struct us_code *code, struct us_arm_decoding *to)
{
    to->pc = code->address + 8;
    to->insn->length = 4;
    if (code->address % 4 != 0 || !us_arm_decode_word(to, us_arm_word_at(code, 0)))
        return false;
    /* A call as it was written before BLX. */
    if (to->insn->flow == US_FLOW_JUMP && (us_arm_word_at(code, -4) & 0x0fffffff) == MOV_LR_PC)
        to->insn->flow = US_FLOW_CALL;
    return true;
}

static bool decode_to(const struct us_code *code, struct us_arm_decoding *to)
{
    return (code->compact ? decode_thumb(code, to) : decode_arm(code, to)) &&
           to->insn->length <= code->bytes.size - code->offset;
}

static bool decode(const struct us_code *code, struct us_insn *insn)
{
    struct us_arm_decoding to = {.insn = insn};
    return decode_to(code, &to);
}

/* `distance` is at most the offset. */
static struct us_code before(const struct us_code *code, size_t distance)
{
    struct us_code earlier = *code;
    earlier.offset -= distance;
    earlier.address -= distance;
    earlier.state = 0;
    return earlier;
}

static bool is_call(const struct us_code *code, size_t length)
{
    if (code->offset < length)
        return false;
    struct us_code earlier = before(code, length);
    struct us_insn insn;
    return us_decode(&earlier, &insn) && insn.flow == US_FLOW_CALL && insn.length == length;
}

static bool follows_call(const struct us_code *code)
{
    return is_call(code, 4) || (code->compact && is_call(code, 2));
}

/* A half that cannot begin a pair ends an instruction; after it, those that can come in twos. */
static bool starts_instruction(const struct us_code *code)
{
    enum { MAX_RUN = 64 };
    if (!code->compact)
        return code->address % 4 == 0;
    ptrdiff_t run = 0;
    while (run < MAX_RUN && starts_pair(us_arm_half_at(code, -2 * (run + 1))))
        run++;
    return run % 2 == 0;
}

static uint8_t state_at(const struct us_code *code)
{
    for (ptrdiff_t back = 2; code->compact && back <= LONGEST_IT_BLOCK; back += 2) {
        uint32_t half = us_arm_half_at(code, -back);
        if (half >> 8 != 0xbf || half % 16 == 0)
            continue;
        struct us_code it = before(code, (size_t)back);
        if (!starts_instruction(&it))
            continue;
        uint8_t state = (uint8_t)half;
        ptrdiff_t at = 2 - back;
        for (; at < 0; at += starts_pair(us_arm_half_at(code, at)) ? 4 : 2)
            state = advance_block(state);
        return at == 0 ? state : 0;
    }
    return 0;
}

/* A quick test before decoding: whether the instruction could have the PC as its base. */
static bool may_read_literal(const struct us_code *code, ptrdiff_t distance)
{
    if (!code->compact)
        return us_arm_half_at(code, distance + 2) % 16 == US_ARM_PC;
    uint32_t half = us_arm_half_at(code, distance);
    return half >> 11 == 0x09 || half >> 11 == 0x14 ||
           (starts_pair(half) && half % 16 == US_ARM_PC);
}

/* Whether an instruction before the position reads a constant at most `gap` bytes after it. */
static bool is_read_as_literal(const struct us_code *code, uint64_t gap)
{
    size_t step = code->compact ? 2 : 4;
    for (size_t back = step; back <= LITERAL_REACH && back <= code->offset; back += step) {
        if (!may_read_literal(code, -(ptrdiff_t)back))
            continue;
        struct us_code earlier = before(code, back);
        struct us_insn insn;
        struct us_arm_decoding to = {.insn = &insn};
        us_insn_reset(&insn, code->arch);
        if (!decode_to(&earlier, &to) || to.literal - code->address > gap ||
            !starts_instruction(&earlier))
            continue;
        /* "adr lr" before a jump makes it a call. */
        if (insn.effect_count != 1 || insn.effects[0].op != US_OP_ADD ||
            insn.effects[0].reg != US_ARM_LR)
            return true;
    }
    return false;
}

static bool is_padding(const struct us_code *code, ptrdiff_t distance)
{
    uint32_t word = us_arm_word_at(code, distance);
    if (!code->compact)
        return word == 0xe320f000 || word == 0xe1a00000;
    return (uint16_t)word == 0xbf00 || (uint16_t)word == 0x46c0 || (uint16_t)word == 0;
}

/* A literal pool is aligned to a word, or to two. */
static bool starts_data(const struct us_code *code)
{
    ptrdiff_t gap = 0;
    if (code->address % 4 != 0) {
        if (!is_padding(code, 0))
            return false;
        gap = 2;
    }
    if (is_padding(code, gap) || us_arm_word_at(code, gap) == 0x8000f3af /* nop.w */)
        gap += 4;
    return is_read_as_literal(code, (uint64_t)gap);
}

const struct us_decoder us_arm_decoder = {
    .alignment = 2,
    .stack_alignment = 4,
    .decode = decode,
    .follows_call = follows_call,
    .state_at = state_at,
    .looks_compact = us_arm_looks_like_thumb,
    .primary_fp = 11,
    .starts_instruction = starts_instruction,
    .starts_data = starts_data,
};
