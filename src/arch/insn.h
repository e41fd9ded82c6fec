/* What an instruction does, as far as unwinding cares: the seam between each CPU's decoder and the
 * one engine that reads code (unwind/code/code.c).
 *
 * A decoder must get right the length, the flow, and every write to a general register. It spells
 * out the writes that compilers use to build frames, save registers and index jump tables; any
 * other write is a bit in `clobbers`. Stores matter only when a general register is saved or the
 * base register is updated. Registers are the slots of us_regs; addresses are link-time addresses,
 * and so are plain constants. */
#ifndef US_ARCH_INSN_H
#define US_ARCH_INSN_H

#include "arch/arch.h"

/* A scratch register for use within one instruction: a popped PC, an indexed address. It starts
 * out unknown. */
enum { US_REG_TEMP = US_REG_COUNT };

/* As a source, US_REG_NONE reads as zero; as the `reg` of a store, as an unknown value. Results
 * wrap at the task's word size. */
enum us_op {
    US_OP_ADD,         /* reg = base + value: also moves, constants and PC-relative addresses */
    US_OP_ADD_REG,     /* reg = base + (index << value) */
    US_OP_SUB_REG,     /* reg = base - (index << value) */
    US_OP_AND,         /* reg = base & value: also stack realignment */
    US_OP_OR,          /* reg = base | value */
    US_OP_LOAD,        /* reg = the `size` bytes at base + value, zero-extended */
    US_OP_LOAD_SIGNED, /* the same, sign-extended */
    US_OP_STORE,       /* the `size` bytes at base + value = reg */
    US_OP_SIGN,        /* adds or removes the pointer-authentication code of reg */
    US_OP_INDEX,       /* reg = base + value + the offset of some entry of a table */
    US_OP_LIMIT,       /* a range check: if a table jump follows, it has base + value entries */
};

struct us_effect {
    uint8_t op; /* enum us_op */
    uint8_t reg, base;
    union {
        uint8_t index, size;
    };
    int64_t value;
};

/* Where control goes after the effects. The destination is `target` if `target_reg` is
 * US_REG_NONE, else that register's value after the effects. */
enum us_flow {
    US_FLOW_NEXT,
    US_FLOW_JUMP,    /* a branch, a tail call or a jump table */
    US_FLOW_CALL,    /* the engine itself writes `link`, or pushes where that is US_REG_NONE */
    US_FLOW_RETURN,  /* a jump that is surely a return; on x86, pop into US_REG_TEMP first */
    US_FLOW_SYSCALL, /* goes on, if it returns; list its results in `clobbers` */
    US_FLOW_TRAP,    /* never goes on */
};

/* Two conditions that differ in bit 0 alone are opposites, and one condition gives one answer until
 * an instruction `sets_flags`. US_IF_UNKNOWN promises neither, and suits any conditional branch. */
enum { US_ALWAYS = 0, US_IF_UNKNOWN = 1, US_IF_FIRST = 2 };

enum { US_MAX_EFFECTS = 36 };

struct us_insn {
    uint8_t length;
    uint8_t flow;      /* enum us_flow */
    uint8_t condition; /* governs the effects, the clobbers and the flow alike */
    uint8_t target_reg;
    uint8_t link;
    uint8_t next_state; /* the `state` of the instruction that follows in memory */
    bool sets_flags;
    bool switches_isa; /* `target` is in the CPU's other instruction set */
    bool padding;      /* a no-op of the kind that fills the gaps between functions */
    uint16_t popped;   /* bytes of arguments that a return drops; not among the effects */
    uint64_t target;
    uint64_t clobbers; /* bit n: register n is unknown after the effects */
    uint8_t effect_count;
    struct us_effect effects[US_MAX_EFFECTS]; /* applied in order */
};

/* A position in an executable segment. */
struct us_code {
    const struct us_arch *arch;
    struct us_bytes bytes; /* the whole segment */
    size_t offset;         /* at most bytes.size */
    uint64_t address;      /* of `offset` */
    bool compact;          /* Thumb, MIPS16 */
    uint8_t state;      /* what earlier instructions impose (IT, a delay slot); zero after a jump */
    uint8_t extensions; /* from the decoder's `extensions_of` */
};

struct us_decoder {
    uint8_t alignment;       /* of instructions that are not compact */
    uint8_t stack_alignment; /* of SP at every call, in any code; a power of two */
    bool callees_may_pop;    /* compilers emit returns with `popped` */

    uint8_t millicode_link; /* through which frame-building routines return; zero if none */
    uint8_t global_pointer; /* which a function sets for itself and must give back; zero if none */

    /* Fills `insn`, which us_decode has reset. False for bytes that are cut short or are no
     * instruction of user code: that is how the engine notices data. */
    bool (*decode)(const struct us_code *code, struct us_insn *insn);

    /* Whether a call ends at this position. */
    bool (*follows_call)(const struct us_code *code);

    /* Null unless extensions give some encodings another meaning: which of those a binary uses,
     * going by the flags in its header and its section of attributes. */
    uint8_t (*extensions_of)(uint32_t elf_flags, struct us_bytes attributes);

    /* Null unless instructions have a state: the one at a position that was not reached by
     * decoding. */
    uint8_t (*state_at)(const struct us_code *code);

    /* Null unless there are two instruction sets: whether the bytes around look compact. */
    bool (*looks_compact)(const struct us_code *code);
    uint8_t primary_fp, compact_fp; /* there, the frame pointer of each */

    /* Null if every aligned position starts an instruction, or (alignment 1) if none can tell. */
    bool (*starts_instruction)(const struct us_code *code);

    /* Null unless compilers put constants among the code: whether the position is in one, or in
     * the padding before it. */
    bool (*is_data)(const struct us_code *code);
};

extern const struct us_decoder us_x86_64_decoder, us_i386_decoder, us_aarch64_decoder,
    us_arm_decoder, us_powerpc_decoder, us_riscv_decoder, us_s390_decoder, us_loongarch_decoder,
    us_mips32_decoder, us_mips64_decoder;

static inline unsigned us_insn_alignment(const struct us_decoder *decoder, bool compact)
{
    return compact ? 2 : decoder->alignment;
}

static inline void us_insn_reset(struct us_insn *insn, const struct us_arch *arch)
{
    memset(insn, 0, offsetof(struct us_insn, effects));
    insn->target_reg = US_REG_NONE;
    insn->link = arch->lr;
}

static inline bool us_decode(const struct us_code *code, struct us_insn *insn)
{
    us_insn_reset(insn, code->arch);
    return code->arch->decoder->decode(code, insn);
}

/* A cursor at the position. Instructions need not have the byte order of data. */
static inline struct us_cursor us_code_cursor(const struct us_code *code, bool big_endian)
{
    struct us_cursor cursor = us_cursor_over(code->bytes, big_endian);
    us_cursor_seek(&cursor, code->offset);
    return cursor;
}

/* For decoders. A write to US_REG_NONE (a zero register) is dropped. */

static inline void us_emit(struct us_insn *insn, enum us_op op, unsigned reg, unsigned base,
                           unsigned index_or_size, int64_t value)
{
    if (insn->effect_count < US_MAX_EFFECTS && (reg != US_REG_NONE || op == US_OP_STORE))
        insn->effects[insn->effect_count++] = (struct us_effect){
            (uint8_t)op, (uint8_t)reg, (uint8_t)base, {(uint8_t)index_or_size}, value};
}

static inline void us_emit_add(struct us_insn *insn, unsigned reg, unsigned base, int64_t value)
{
    us_emit(insn, US_OP_ADD, reg, base, 0, value);
}

static inline void us_emit_constant(struct us_insn *insn, unsigned reg, uint64_t value)
{
    us_emit(insn, US_OP_ADD, reg, US_REG_NONE, 0, (int64_t)value);
}

static inline void us_emit_load(struct us_insn *insn, unsigned reg, unsigned base, int64_t offset,
                                unsigned size)
{
    us_emit(insn, US_OP_LOAD, reg, base, size, offset);
}

static inline void us_emit_store(struct us_insn *insn, unsigned reg, unsigned base, int64_t offset,
                                 unsigned size)
{
    us_emit(insn, US_OP_STORE, reg, base, size, offset);
}

/* Holds whether or not the instruction's condition does. */
static inline void us_emit_limit(struct us_insn *insn, unsigned base, int64_t value)
{
    us_emit(insn, US_OP_LIMIT, US_REG_TEMP, base, 0, value);
}

static inline void us_emit_clobber(struct us_insn *insn, unsigned reg)
{
    if (reg <= US_REG_TEMP)
        insn->clobbers |= UINT64_C(1) << reg;
}

/* For a destination in memory that is not worth describing, clobber US_REG_TEMP and name that. */
static inline void us_emit_flow_to_reg(struct us_insn *insn, enum us_flow flow, unsigned reg)
{
    insn->flow = (uint8_t)flow;
    insn->target_reg = (uint8_t)reg;
}

static inline void us_emit_flow(struct us_insn *insn, enum us_flow flow, uint64_t target)
{
    insn->flow = (uint8_t)flow;
    insn->target = target;
}

/* Bits `high` down to `low` of an instruction word. */
static inline uint32_t us_bits(uint32_t word, unsigned high, unsigned low)
{
    return word >> low & (UINT32_MAX >> (31 - (high - low)));
}

#endif
