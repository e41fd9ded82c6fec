#include "runtime/cpython/evaluator.h"

#include "runtime/cpython/layout.h"
#include "unwind/code/peek.h"
#include "unwind/tables/fde.h"

bool us_python_is_evaluator(const struct us_reading *reading, size_t index)
{
    const struct us_python *python = reading->layout;
    uint64_t site = us_frame_site(&reading->stack.frames[index]);
    return site - python->evaluator < python->evaluator_size ||
           site - python->cold_part < python->cold_size;
}

size_t us_python_count_evaluators(const struct us_reading *reading, size_t from)
{
    size_t count = 0;
    for (size_t i = from; i < reading->stack.count; i++)
        count += us_python_is_evaluator(reading, i);
    return count;
}

/* It has no name in a stripped build, but the first branch that leaves the symbol leads there. */
static void find_cold_part(struct us_python *python, const struct us_region *region)
{
    uint64_t start = python->evaluator - region->bias;
    struct us_insn insn;
    struct us_fde fde;
    python->sought_cold_part = true;
    for (struct us_position at = {start, false}; at.address - start < python->evaluator_size &&
                                                 us_code_decode_at(region->module, at, &insn);
         at.address += insn.length) {
        if (insn.flow != US_FLOW_JUMP || insn.condition == US_ALWAYS ||
            insn.target_reg != US_REG_NONE || insn.target - start < python->evaluator_size)
            continue;
        if (us_find_in_eh_frame(region->module, insn.target, &fde) == US_FOUND) {
            python->cold_part = fde.start + region->bias;
            python->cold_size = fde.size;
        }
        return;
    }
}

void us_python_seek_cold_part(const struct us_reading *reading)
{
    struct us_python *python = reading->layout;
    for (size_t i = 0; !python->sought_cold_part && i < reading->stack.count; i++) {
        const struct us_region *region = reading->stack.frames[i].region;
        if (reading->is_own[i] && region && region->module)
            find_cold_part(python, region);
    }
}
