#include "arch/insn.h"

static bool decode(const struct us_code *code, struct us_insn *insn)
{
    (void)code;
    (void)insn;
    return false;
}

static bool follows_call(const struct us_code *code)
{
    (void)code;
    return false;
}

const struct us_decoder us_arm_decoder = {
    .alignment = 1, .stack_alignment = 4, .decode = decode, .follows_call = follows_call};
