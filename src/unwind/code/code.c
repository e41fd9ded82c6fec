#include "unwind/code/code.h"

#include <stdlib.h>

static bool is_compact(const struct us_reading *reading, struct us_site site)
{
    const struct us_decoder *decoder = reading->module->arch->decoder;
    if (!decoder->looks_compact)
        return false;
    if (site.isa != US_ISA_UNKNOWN)
        return site.isa == US_ISA_COMPACT;
    if (us_reading_function_end(reading) && reading->function.isa != US_ISA_UNKNOWN)
        return reading->function.isa == US_ISA_COMPACT;
    struct us_code code;
    return us_code_at(reading->module, (struct us_position){site.address, false}, &code) &&
           decoder->looks_compact(&code);
}

/* A large frame from which nothing is restored may be a snapshot of the registers. */
static bool may_be_snapshot(const struct us_reading *reading, const struct us_rule *rule)
{
    const struct us_arch *arch = reading->module->arch;
    bool may = !reading->exact &&
               rule->cfa.offset > __builtin_popcountll(arch->callee_saved) * arch->word_size;
    for (unsigned reg = 0; reg < US_REG_COUNT && may; reg++)
        may = !us_code_is_preserved(arch, reg) || rule->regs[reg].kind == US_PLACE_SAME;
    return may;
}

/* What the way out could not place, the way in may. */
static void complete_from_entry(const struct us_reading *reading, struct us_rule *rule)
{
    const struct us_arch *arch = reading->module->arch;
    uint64_t wanted = may_be_snapshot(reading, rule) ? UINT64_C(1) << arch->sp : 0;
    for (unsigned reg = 0; reg < US_REG_COUNT; reg++)
        if (us_code_is_preserved(arch, reg) && rule->regs[reg].kind == US_PLACE_UNKNOWN)
            wanted |= UINT64_C(1) << reg;
    struct us_rule from_entry;
    if (!wanted || us_read_from_entry(reading, false, &from_entry) != US_ENTRY_FOUND)
        return;
    for (unsigned reg = 0; reg < US_REG_COUNT; reg++)
        if (wanted >> reg & 1)
            rule->regs[reg] = from_entry.regs[reg];
}

/* Whether the code after a jump runs in a frame that it did not build, as the next case would. */
static bool is_another_case(const struct us_reading *reading, struct us_position at)
{
    const struct us_decoder *decoder = reading->module->arch->decoder;
    struct us_code code;
    struct us_insn insn;
    if (!us_code_at(reading->module, at, &code) || !us_decode(&code, &insn) ||
        (decoder->is_data && decoder->is_data(&code)))
        return false;
    struct us_reading next = *reading;
    next.site = at;
    struct us_rule rule;
    enum us_exit by_exit = us_read_to_exit(&next, &rule);
    if (by_exit == US_EXIT_NONE)
        return !reading->search->notes.prologue_ahead;
    return by_exit != US_EXIT_MILLICODE && rule.pc.kind != US_PLACE_REG;
}

/* Millicode builds its caller's frame, which so has none until the call returns. */
static bool is_in_millicode_call(const struct us_reading *reading)
{
    enum { CALL_LENGTH = 4 };
    struct us_position call = {reading->site.address - CALL_LENGTH, reading->site.compact};
    struct us_code code;
    struct us_insn insn;
    return !reading->exact && us_code_at(reading->module, call, &code) && us_decode(&code, &insn) &&
           insn.flow == US_FLOW_CALL && insn.length == CALL_LENGTH &&
           insn.link != reading->module->arch->lr;
}

/* The caller's return address is still in the link register. */
static void return_from_millicode(const struct us_arch *arch, struct us_rule *rule)
{
    rule->pc = (struct us_place){.kind = US_PLACE_REG, .reg = arch->decoder->millicode_link};
    rule->regs[arch->lr].kind = US_PLACE_SAME;
    rule->doubtful = true;
}

/* Routines that build frames of several sizes share their end, where only the call tells which. */
static enum us_found read_millicode(const struct us_reading *reading, struct us_rule *rule)
{
    const struct us_arch *arch = reading->module->arch;
    struct us_insn insn;
    if (!us_code_decode_at(reading->module, reading->site, &insn) ||
        (insn.flow != US_FLOW_NEXT && insn.target_reg != US_REG_NONE))
        return US_NOT_COVERED;
    bool is_entry = insn.effect_count && insn.effects[0].op == US_OP_ADD &&
                    insn.effects[0].reg == arch->sp && insn.effects[0].value < 0;
    if (is_entry || us_read_from_entry(reading, true, rule) != US_ENTRY_FOUND)
        us_code_entry_rule(arch, rule);
    return_from_millicode(arch, rule);
    return US_FOUND;
}

static enum us_found read_rule(const struct us_reading *reading, struct us_rule *rule)
{
    if (is_in_millicode_call(reading)) {
        us_code_entry_rule(reading->module->arch, rule);
        return US_FOUND;
    }
    enum us_exit by_exit = us_read_to_exit(reading, rule);
    if (by_exit == US_EXIT_MILLICODE)
        return read_millicode(reading, rule);
    if (by_exit == US_EXIT_FOUND) {
        complete_from_entry(reading, rule);
        return US_FOUND;
    }

    struct us_search_notes notes = reading->search->notes;
    struct us_rule from_entry;
    enum us_entry by_entry = us_read_from_entry(reading, notes.prologue_ahead, &from_entry);
    if (by_entry == US_ENTRY_LOST) {
        *rule = from_entry;
        return US_MALFORMED;
    }
    if (by_entry == US_ENTRY_DISPATCHES && notes.prologue_ahead)
        by_entry = US_ENTRY_NONE;
    if (by_entry == US_ENTRY_DISPATCHES && by_exit == US_EXIT_DOUBTFUL) {
        if (!is_another_case(reading, notes.after_exit))
            return US_NOT_COVERED;
        by_entry = US_ENTRY_FOUND;
    }

    if (by_exit == US_EXIT_DOUBTFUL && by_entry != US_ENTRY_FOUND) {
        rule->doubtful = true;
        return US_FOUND;
    }
    if (by_entry != US_ENTRY_NONE)
        *rule = from_entry;
    else if (notes.prologue_ahead)
        us_code_entry_rule(reading->module->arch, rule);
    else
        return US_NOT_COVERED;
    rule->doubtful = by_entry == US_ENTRY_DOUBTFUL || by_entry == US_ENTRY_DISPATCHES;
    return US_FOUND;
}

/* False outside code, or without memory. Free the reading's search afterwards. */
static bool start_reading(struct us_reading *reading, struct us_module *module, struct us_site site)
{
    const struct us_segment *segment = us_module_segment(module, site.address - !site.exact);
    if (!segment || !segment->executable)
        return false;
    *reading = (struct us_reading){.module = module, .exact = site.exact};
    reading->has_function =
        module->function_at &&
        module->function_at(module->owner, site.address - !site.exact, &reading->function);
    reading->site = (struct us_position){site.address, is_compact(reading, site)};
    reading->exact |= us_code_follows_thunk(module, reading->site);
    reading->search = malloc(sizeof *reading->search);
    if (!reading->search && module->out_of_memory)
        module->out_of_memory(module->owner);
    return reading->search != NULL;
}

enum us_found us_code_rule(struct us_module *module, struct us_site site, struct us_rule *rule)
{
    struct us_reading reading;
    if (!start_reading(&reading, module, site))
        return US_NOT_COVERED;
    enum us_found found = read_rule(&reading, rule);
    free(reading.search);
    return found;
}

enum us_found us_code_rule_from(struct us_module *module, struct us_site site, int distance,
                                struct us_rule *rule)
{
    struct us_reading reading;
    if (!start_reading(&reading, module, site))
        return US_NOT_COVERED;
    reading.is_last_resort = true;
    *rule = (struct us_rule){0};
    bool is_millicode = module->arch->decoder->millicode_link && site.exact &&
                        us_read_to_exit(&reading, rule) == US_EXIT_MILLICODE;
    enum us_entry found =
        distance == US_GUESS_THE_ENTRY
            ? us_read_from_entry(&reading, false, rule)
            : us_read_from(&reading, site.address - (uint64_t)distance, US_FROM_GUESS, rule);
    free(reading.search);
    rule->doubtful |= found != US_ENTRY_FOUND;
    if (is_millicode)
        return_from_millicode(module->arch, rule);
    return found >= US_ENTRY_DISPATCHES ? US_FOUND : US_NOT_COVERED;
}

bool us_code_can_return(struct us_module *module, struct us_site site)
{
    struct us_reading reading;
    struct us_rule rule;
    if (!start_reading(&reading, module, site))
        return false;
    bool can = us_read_to_exit(&reading, &rule) != US_EXIT_NONE;
    free(reading.search);
    return can;
}

bool us_follows_call(struct us_module *module, struct us_site site)
{
    /* The call may be the last instruction of its segment. */
    const struct us_decoder *decoder = module->arch->decoder;
    unsigned step = us_insn_alignment(decoder, site.isa == US_ISA_COMPACT);
    struct us_position before = {site.address - step, site.isa == US_ISA_COMPACT};
    struct us_code code;
    if (!us_code_at(module, before, &code) || code.bytes.size - code.offset < step)
        return false;
    code.offset += step;
    code.address = site.address;
    if (decoder->follows_call(&code))
        return true;
    code.compact = true;
    return decoder->looks_compact && site.isa == US_ISA_UNKNOWN && decoder->follows_call(&code);
}
