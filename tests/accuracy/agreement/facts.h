/* What registers and stack slots are known to hold at one instruction. Two rules can both be right
 * and look different: one counts from SP and the other from the frame pointer, or a register is
 * both saved and live. So rules are not compared. CFI supplies facts, instructions carry them
 * forward, and the rule under test is evaluated against them. */
#ifndef US_TESTS_AGREEMENT_FACTS_H
#define US_TESTS_AGREEMENT_FACTS_H

#include "arch/insn.h"

enum value_kind {
    VALUE_UNSEEN,   /* set on a path that was not followed */
    VALUE_OTHER,    /* computed since the function began, and none of the below */
    VALUE_CONSTANT, /* `number` */
    VALUE_STACK,    /* the caller's SP + `number` */
    VALUE_ENTRY,    /* what register `number` held on entry */
};

struct value {
    int32_t number;
    uint8_t kind; /* enum value_kind */
};

enum { MAX_SLOTS = 48 };

struct facts {
    bool reached;
    bool after_call; /* which may never have returned */
    bool from_entry; /* a slot that is not listed holds nothing of interest */
    struct value regs[US_REG_TEMP + 1];
    uint8_t slot_count;
    struct slot {
        int32_t offset;
        struct value value;
    } slots[MAX_SLOTS];
};

enum verdict {
    VERDICT_AGREES,
    VERDICT_UNPROVED, /* it uses a register or slot about which there is no fact */
    VERDICT_NO_RULE,
    VERDICT_WRONG_REGISTER, /* the caller is right, but one of its other registers is not */
    VERDICT_WRONG,
    VERDICT_COUNT
};

/* False for rules that are not a plain frame: expressions, signal frames, no caller. */
bool facts_can_use(const struct us_rule *table);
/* Adds what a table says. Facts that it contradicts came past a call that never returns; if they
 * passed none, the table is at fault, as hand-written ones can be, and this returns false. */
bool facts_assume(struct facts *facts, const struct us_arch *arch, const struct us_rule *table);
void facts_apply(struct facts *facts, const struct us_arch *arch, const struct us_insn *insn);
void facts_join(struct facts *facts, const struct facts *other);

/* Judges the caller's SP, the return address and the callee-saved registers. `blamed` is the
 * register at fault, or US_REG_NONE for the return address. */
enum verdict facts_judge(const struct facts *facts, const struct us_arch *arch,
                         const struct us_rule *rule, unsigned *blamed);

#endif
