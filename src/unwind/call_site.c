#include "unwind/call_site.h"

#include "unwind/code/peek.h"
#include "unwind/tables/fde.h"

enum { MAX_STUB_INSTRUCTIONS = 8 };

/* A stub jumps on before it does anything else, and so may lead anywhere. */
static bool is_stub(const struct us_module *module, struct us_position at)
{
    struct us_insn insn;
    for (unsigned i = 0; i < MAX_STUB_INSTRUCTIONS && us_code_decode_at(module, at, &insn); i++) {
        if (insn.flow != US_FLOW_NEXT)
            return insn.flow == US_FLOW_JUMP &&
                   (insn.condition == US_ALWAYS || insn.target_reg != US_REG_NONE);
        at.address += insn.length;
    }
    return false;
}

bool us_calls_another_function(const struct us_frame *caller, enum us_isa isa,
                               const struct us_frame *callee)
{
    struct us_module *module = caller->region->module;
    struct us_position target = {caller->ip - caller->region->bias, isa == US_ISA_COMPACT};
    unsigned link;
    if (!us_code_enter_call(module, &target, &link) || is_stub(module, target))
        return false;
    if (callee->region->kind != US_REGION_MODULE || callee->region->module != module)
        return true;
    struct us_fde fde;
    return us_find_in_eh_frame(module, target.address, &fde) == US_FOUND &&
           us_frame_site(callee) - callee->region->bias - fde.start >= fde.size;
}

bool us_calls_function_of(const struct us_frame *caller, enum us_isa isa,
                          const struct us_frame *callee)
{
    struct us_module *module = caller->region->module;
    struct us_position target = {caller->ip - caller->region->bias, isa == US_ISA_COMPACT};
    unsigned link;
    struct us_fde fde;
    return us_code_enter_call(module, &target, &link) &&
           us_find_in_eh_frame(module, target.address, &fde) == US_FOUND &&
           us_frame_site(callee) - callee->region->bias - fde.start < fde.size;
}
