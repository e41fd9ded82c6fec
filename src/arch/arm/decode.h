/* What the ARM and Thumb decoders share. The PC is never a register of the machine: as a source it
 * is a constant, and as a destination it is a jump through the scratch register. */
#ifndef US_ARCH_ARM_DECODE_H
#define US_ARCH_ARM_DECODE_H

#include "arch/insn.h"

enum { US_ARM_SP = 13, US_ARM_LR = 14, US_ARM_PC = 15, US_ARM_ALWAYS = 14 };

struct us_arm_decoding {
    struct us_insn *insn;
    uint64_t pc;           /* as the instruction reads it */
    uint64_t literal;      /* where it finds a constant among the code */
    unsigned literal_size; /* zero if it reads none */
};

/* A load or store of one register, or of two if `second` is not US_REG_NONE. */
struct us_arm_transfer {
    unsigned reg, second, base, size;
    int64_t offset;
    bool load, before, write_back; /* `before`: the offset applies before the access */
};

bool us_arm_decode_word(struct us_arm_decoding *to, uint32_t word);
bool us_arm_decode_half(struct us_arm_decoding *to, uint32_t half, bool in_block);
/* The first half is the high one. */
bool us_arm_decode_pair(struct us_arm_decoding *to, uint32_t pair);
bool us_arm_looks_like_thumb(const struct us_code *code);

/* Both instruction sets encode these alike. */
bool us_arm_coprocessor(struct us_arm_decoding *to, uint32_t word);
void us_arm_vector_transfer(struct us_arm_decoding *to, uint32_t word);

void us_arm_clobber(struct us_arm_decoding *to, unsigned reg);
void us_arm_add(struct us_arm_decoding *to, unsigned reg, unsigned base, int64_t value);
/* ADD or SUB of a constant, which makes an address if the base is the PC. */
void us_arm_add_constant(struct us_arm_decoding *to, unsigned reg, unsigned base, int64_t value);
void us_arm_add_register(struct us_arm_decoding *to, unsigned reg, unsigned base, unsigned index,
                         unsigned shift, bool subtract);
void us_arm_move_top(struct us_arm_decoding *to, unsigned reg, uint32_t half);
void us_arm_transfer(struct us_arm_decoding *to, struct us_arm_transfer transfer);
void us_arm_load_indexed(struct us_arm_decoding *to, unsigned reg, unsigned base, unsigned index,
                         unsigned shift);
/* LDM and STM, from bits 24 to 0 of the ARM encoding, which Thumb-2 shares. */
bool us_arm_transfer_many(struct us_arm_decoding *to, uint32_t word);
void us_arm_branch_exchange(struct us_arm_decoding *to, unsigned reg, bool link);
void us_arm_branch(struct us_arm_decoding *to, enum us_flow flow, uint32_t offset, unsigned bits);
void us_arm_system_call(struct us_arm_decoding *to);

static inline uint8_t us_arm_condition(unsigned field)
{
    return field >= US_ARM_ALWAYS ? US_ALWAYS : (uint8_t)(US_IF_FIRST + field);
}

static inline bool us_bit(uint32_t word, unsigned bit)
{
    return word >> bit & 1;
}

/* The half-word at a distance from the position; zero outside the segment. Code is little-endian
 * even where data is not. */
static inline uint32_t us_arm_half_at(const struct us_code *code, ptrdiff_t distance)
{
    size_t offset = code->offset + (size_t)distance;
    if (offset >= code->bytes.size || code->bytes.size - offset < 2)
        return 0;
    return us_load16(code->bytes.data + offset, false);
}

static inline uint32_t us_arm_word_at(const struct us_code *code, ptrdiff_t distance)
{
    return us_arm_half_at(code, distance) | us_arm_half_at(code, distance + 2) << 16;
}

#endif
