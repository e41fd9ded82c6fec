/* 32-bit ARM: the choice of instruction set, IT blocks, and the constants among the code. */
#include "arch/arm/decode.h"

enum {
    MOV_LR_PC = 0x01a0e00f,
    BX_LR = 0x4770,
    ADD_TO_LR = 0x4486,
    LDR_INDEXED = 0xf85,
    LONG_REACH = 4112, /* bytes from an instruction to its constant */
    BLOCK = 16,
    LONGEST_IT_BLOCK = 14, /* bytes from an IT to the last instruction that it governs */
};

static bool starts_pair(uint32_t half)
{
    return half >= 0xe800;
}

/* The state is the CPU's ITSTATE: a condition, then a mask that shifts out. */
static uint8_t advance_block(uint8_t state)
{
    return (uint8_t)(state & 7 ? (state & 0xe0) | (state << 1 & 0x1f) : 0);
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
    if (us_arm_word_at(code, 0) == 0 || !us_arm_decode_half(to, half, code->state != 0))
        return false;
    /* GCC may work out the address of a case in the link register. */
    if (half == BX_LR && (us_arm_half_at(code, -2) & 0xff87) == ADD_TO_LR &&
        us_arm_half_at(code, -6) >> 4 == LDR_INDEXED)
        insn->flow = US_FLOW_JUMP;
    return true;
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
static bool seems_to_start(const struct us_code *code)
{
    enum { MAX_RUN = 64 };
    if (!code->compact)
        return code->address % 4 == 0;
    ptrdiff_t run = 0;
    while (run < MAX_RUN && starts_pair(us_arm_half_at(code, -2 * (run + 1))))
        run++;
    return run % 2 == 0;
}

/* A question about the bytes from a position up to `end`. */
struct query {
    uint64_t end;
    bool checks_reader; /* that it is not itself a constant */
};

static bool is_read(const struct us_code *code, struct query query);

/* Whether the instruction `back` bytes earlier reads any of them. */
static bool reads_literal(const struct us_code *code, size_t back, struct query query)
{
    struct us_code earlier = before(code, back);
    struct us_insn insn;
    struct us_arm_decoding to = {.insn = &insn};
    us_insn_reset(&insn, code->arch);
    return decode_to(&earlier, &to) && to.literal < query.end &&
           to.literal + to.literal_size > code->address && seems_to_start(&earlier) &&
           !(query.checks_reader && is_read(&earlier, (struct query){earlier.address + 1, false}));
}

/* Every instruction that reads a constant has the PC as its base. That rules out nearly all
 * without decoding them. */
static bool is_read_by_arm(const struct us_code *code, struct query query)
{
    for (size_t back = 4; back <= LONG_REACH && back <= code->offset; back += 4) {
        uint32_t word = us_load32(code->bytes.data + code->offset - back, false);
        if (us_bits(word, 19, 16) == US_ARM_PC && us_bits(word, 27, 25) != 5 &&
            reads_literal(code, back, query))
            return true;
    }
    return false;
}

typedef uint16_t halves __attribute__((vector_size(BLOCK)));

/* Marks the halves of a block that could be a load or an ADR with the PC as its base. A 16-bit one
 * has its offset in plain sight, and must point about `back` bytes past the block's start. */
static bool mark_readers(const uint8_t *block, uint16_t back, halves *marks)
{
    const halves position = {0, 2, 4, 6, 8, 10, 12, 14};
    halves half;
    memcpy(&half, block, sizeof half);
    if (US_HOST_BIG_ENDIAN)
        half = half << 8 | half >> 8;
    halves miss = ((half & 0xff) << 2) + position + (uint16_t)(8 - back);
    *marks = (halves)(((half & 0xfe9f) == 0xf89f) | (half == 0xe9df) | ((half & 0xffbf) == 0xed9f) |
                      ((half & 0xfbff) == 0xf20f) |
                      (((half >> 11 == 0x09) | (half >> 11 == 0x14)) & (miss >> 4 == 0)));
    uint64_t words[2];
    memcpy(words, marks, sizeof words);
    return words[0] | words[1];
}

static bool is_read_by_thumb(const struct us_code *code, struct query query)
{
    size_t reach = code->offset < LONG_REACH ? code->offset : LONG_REACH;
    size_t done = 0;
    for (; done + BLOCK <= reach; done += BLOCK) {
        size_t back = done + BLOCK;
        halves marks;
        if (!mark_readers(code->bytes.data + code->offset - back, (uint16_t)back, &marks))
            continue;
        for (size_t i = 0; i < BLOCK / 2; i++)
            if (marks[i] && reads_literal(code, back - 2 * i, query))
                return true;
    }
    for (size_t back = done + 2; back <= reach; back += 2)
        if (reads_literal(code, back, query))
            return true;
    return false;
}

static bool is_read(const struct us_code *code, struct query query)
{
    return code->compact ? is_read_by_thumb(code, query) : is_read_by_arm(code, query);
}

/* The length of the no-op at a distance, or zero. */
static ptrdiff_t padding_at(const struct us_code *code, ptrdiff_t distance)
{
    uint32_t word = us_arm_word_at(code, distance);
    uint32_t half = word & 0xffff;
    if (!code->compact)
        return word == 0xe320f000 || word == 0xe1a00000 ? 4 : 0;
    return word == 0x8000f3af ? 4 : half == 0xbf00 || half == 0x46c0 || half == 0 ? 2 : 0;
}

static bool is_data(const struct us_code *code)
{
    ptrdiff_t gap = padding_at(code, 0);
    if (gap == 2)
        gap += padding_at(code, gap);
    return is_read(code, (struct query){code->address + (uint64_t)gap + 1, true});
}

/* The top half of a negative constant looks like the start of a pair. */
static bool starts_instruction(const struct us_code *code)
{
    if (seems_to_start(code))
        return true;
    if (code->address % 4 != 0 || code->offset < 4)
        return false;
    struct us_code word_before = before(code, 4);
    return is_data(&word_before);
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
        return at == 0 && state && !is_data(&it) ? state : 0;
    }
    return 0;
}

const struct us_decoder us_arm_decoder = {
    .alignment = 2,
    .stack_alignment = 4,
    .decode = decode,
    .follows_call = follows_call,
    .state_at = state_at,
    .looks_compact = us_arm_looks_like_thumb,
    .primary_fp = 11,
    .compact_fp = 7,
    .starts_instruction = starts_instruction,
    .is_data = is_data,
};
