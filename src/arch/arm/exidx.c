#include "arch/arm/exidx.h"

enum { SP = 13, LR = 14, PC = 15, FINISH = 0xb0, MAX_FRAME = 1 << 30 };

/* Instructions are packed into words, from the most significant byte down. */
struct opcodes {
    struct us_cursor words;
    uint32_t word;
    unsigned bytes_in_word, words_left;
    bool cut_short;
};

static bool has_opcode(const struct opcodes *opcodes)
{
    return opcodes->bytes_in_word > 0 || opcodes->words_left > 0;
}

static unsigned next_opcode(struct opcodes *opcodes)
{
    if (!has_opcode(opcodes)) {
        opcodes->cut_short = true;
        return 0;
    }
    if (opcodes->bytes_in_word == 0) {
        opcodes->word = us_read_u32(&opcodes->words);
        opcodes->bytes_in_word = 4;
        opcodes->words_left--;
    }
    return opcodes->word >> 8 * --opcodes->bytes_in_word & 0xff;
}

static bool open_opcodes(struct us_cursor entry, bool is_inline, struct opcodes *opcodes)
{
    uint32_t word = us_read_u32(&entry);
    unsigned model = word >> 24;
    *opcodes = (struct opcodes){0};
    if (model == 0x80) {
        opcodes->bytes_in_word = 3;
    } else if (model == 0x81 || model == 0x82) {
        opcodes->bytes_in_word = 2;
        opcodes->words_left = word >> 16 & 0xff;
    } else if (model < 0x80) {
        /* A personality routine of its own. Those of GCC and LLVM all go on like this. */
        word = us_read_u32(&entry);
        opcodes->bytes_in_word = 3;
        opcodes->words_left = word >> 24;
    } else {
        return false;
    }
    opcodes->word = word;
    opcodes->words = entry;
    return !entry.failed && opcodes->words_left <= (is_inline ? 0 : us_cursor_left(&entry) / 4);
}

/* The ABI's virtual stack pointer is a place: a register or a popped word, plus an offset. */
struct frame {
    struct us_place vsp;
    struct us_place regs[16];
    bool failed;
};

static void advance(struct frame *frame, int64_t bytes)
{
    int32_t *offset = frame->vsp.kind == US_PLACE_REG ? &frame->vsp.offset : &frame->vsp.addend;
    int64_t moved = *offset + bytes;
    if (moved < -MAX_FRAME || moved > MAX_FRAME)
        frame->failed = true;
    else
        *offset = (int32_t)moved;
}

static void set_vsp(struct frame *frame, unsigned reg)
{
    if (frame->regs[reg].kind == US_PLACE_SAME)
        frame->vsp = (struct us_place){.kind = US_PLACE_REG, .reg = (uint8_t)reg};
    else
        frame->vsp = frame->regs[reg];
    frame->failed |= frame->vsp.kind == US_PLACE_AT_POINTER;
}

static void pop(struct frame *frame, unsigned registers)
{
    for (unsigned reg = 0; reg < 16; reg++) {
        if (!(registers >> reg & 1))
            continue;
        frame->regs[reg] = frame->vsp;
        frame->regs[reg].kind =
            frame->vsp.kind == US_PLACE_REG ? US_PLACE_AT_REG : US_PLACE_AT_POINTER;
        advance(frame, 4);
    }
    if (registers >> SP & 1)
        set_vsp(frame, SP);
}

static int64_t read_uleb(struct opcodes *opcodes)
{
    int64_t value = 0;
    for (unsigned shift = 0; shift < 35; shift += 7) {
        unsigned byte = next_opcode(opcodes);
        value |= (int64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return MAX_FRAME;
}

/* The bytes that a pop of coprocessor registers frees, or zero for a spare opcode. */
static int64_t coprocessor_bytes(unsigned opcode, struct opcodes *opcodes)
{
    if (opcode == 0xb3) /* FSTMFDX stores one word more */
        return 8 * (next_opcode(opcodes) % 16 + 1) + 4;
    if (opcode >= 0xb8 && opcode <= 0xbf)
        return 8 * (opcode % 8 + 1) + 4;
    if (opcode == 0xc6 || opcode == 0xc8 || opcode == 0xc9)
        return 8 * (next_opcode(opcodes) % 16 + 1);
    if ((opcode >= 0xc0 && opcode <= 0xc5) || (opcode >= 0xd0 && opcode <= 0xd7))
        return 8 * (opcode % 8 + 1);
    if (opcode == 0xc7) {
        unsigned mask = next_opcode(opcodes);
        return mask < 16 ? 4 * __builtin_popcount(mask) : 0;
    }
    return 0;
}

/* False for the instruction that refuses to unwind. */
static bool execute(struct frame *frame, unsigned opcode, struct opcodes *opcodes)
{
    if (opcode < 0x80) {
        int64_t bytes = 4 * (opcode % 0x40 + 1);
        advance(frame, opcode < 0x40 ? bytes : -bytes);
    } else if (opcode < 0x90) {
        unsigned registers = opcode % 16 << 12 | next_opcode(opcodes) << 4;
        pop(frame, registers);
        return registers != 0 || opcodes->cut_short;
    } else if (opcode < 0xa0) {
        frame->failed |= opcode % 16 == SP || opcode % 16 == PC;
        set_vsp(frame, opcode % 16);
    } else if (opcode < 0xb0) {
        pop(frame, ((2U << opcode % 8) - 1) << 4 | (opcode & 8 ? 1U << LR : 0));
    } else if (opcode == 0xb1) {
        unsigned registers = next_opcode(opcodes);
        frame->failed |= registers == 0 || registers > 15;
        pop(frame, registers);
    } else if (opcode == 0xb2) {
        advance(frame, 0x204 + 4 * read_uleb(opcodes));
    } else {
        int64_t bytes = coprocessor_bytes(opcode, opcodes);
        frame->failed |= bytes == 0;
        advance(frame, bytes);
    }
    return true;
}

static struct us_place by_way_of_cfa(struct us_place place, struct us_place cfa)
{
    if (place.kind != US_PLACE_AT_REG || cfa.kind != US_PLACE_REG || place.reg != cfa.reg)
        return place;
    return (struct us_place){.kind = US_PLACE_AT_CFA,
                             .offset = (int32_t)((int64_t)place.offset - cfa.offset)};
}

enum us_exidx_result us_arm_exidx_rule(const struct us_arch *arch, struct us_cursor entry,
                                       bool is_inline, struct us_rule *rule)
{
    struct opcodes opcodes;
    if (!open_opcodes(entry, is_inline, &opcodes))
        return US_EXIDX_MALFORMED;
    struct frame frame = {.vsp = {.kind = US_PLACE_REG, .reg = arch->sp}};
    while (has_opcode(&opcodes) && !frame.failed) {
        unsigned opcode = next_opcode(&opcodes);
        if (opcode == FINISH)
            break;
        if (!execute(&frame, opcode, &opcodes))
            return US_EXIDX_REFUSED;
    }
    if (frame.failed || opcodes.cut_short)
        return US_EXIDX_MALFORMED;

    /* Only a signal frame holds both a link register and a PC. */
    bool pops_lr = frame.regs[LR].kind != US_PLACE_SAME;
    bool pops_pc = frame.regs[PC].kind != US_PLACE_SAME;
    *rule = (struct us_rule){.via = US_VIA_EXIDX, .signal_frame = pops_lr && pops_pc};
    rule->cfa = frame.vsp;
    rule->pc = (struct us_place){.kind = US_PLACE_REG, .reg = LR};
    if (pops_lr || pops_pc)
        rule->pc = by_way_of_cfa(frame.regs[pops_pc ? PC : LR], frame.vsp);
    for (unsigned reg = 0; reg < PC; reg++)
        if (reg != SP)
            rule->regs[reg] = by_way_of_cfa(frame.regs[reg], frame.vsp);
    return US_EXIDX_RULE;
}
