/* Follows a function from the site to a return. What the registers hold there, told in terms of the
 * site's, is the rule. */
#include "unwind/code/code.h"

enum { EXIT_STEPS = 8000 };

static bool fits(int64_t offset)
{
    return offset >= INT32_MIN && offset <= INT32_MAX;
}

static struct us_place place(enum us_place_kind kind, unsigned reg, int64_t offset, int64_t addend)
{
    if (!fits(offset) || !fits(addend))
        return (struct us_place){.kind = US_PLACE_UNKNOWN};
    return (struct us_place){.kind = (uint8_t)kind,
                             .reg = (uint8_t)reg,
                             .offset = (int32_t)offset,
                             .addend = (int32_t)addend};
}

static struct us_place place_of(struct us_value value)
{
    if (value.reg < US_REG_COUNT && value.kind == US_VALUE_REG)
        return place(US_PLACE_REG, value.reg, value.offset, 0);
    if (value.reg < US_REG_COUNT && value.kind == US_VALUE_LOADED)
        return place(US_PLACE_AT_REG, value.reg, value.slot, value.offset);
    if (value.reg < US_REG_COUNT && value.kind == US_VALUE_LOADED_TWICE)
        return place(US_PLACE_AT_POINTER, value.reg, value.slot, value.offset);
    return (struct us_place){.kind = US_PLACE_UNKNOWN};
}

/* Says it by way of the CFA where it can, as CFI would. */
static struct us_place saved_place(struct us_value value, struct us_place cfa)
{
    struct us_place at = place_of(value);
    if (at.reg != cfa.reg)
        return at;
    if (cfa.kind == US_PLACE_REG && at.kind == US_PLACE_AT_REG && at.addend == 0)
        return place(US_PLACE_AT_CFA, 0, (int64_t)at.offset - cfa.offset, 0);
    if (cfa.kind == US_PLACE_AT_REG && at.kind == US_PLACE_AT_POINTER && at.offset == cfa.offset)
        return place(US_PLACE_AT_CFA, 0, (int64_t)at.addend - cfa.addend, 0);
    return at;
}

/* A function that calls has a frame, and keeps it aligned. A path that says otherwise has run on
 * from a call that never returns. */
static bool frame_suits_calls(const struct us_arch *arch, const struct us_path *path,
                              struct us_value cfa)
{
    if (path->calls == 0 || cfa.kind != US_VALUE_REG || !us_value_is_from(path->call_sp, cfa.reg))
        return true;
    int64_t size = (int64_t)((uint64_t)cfa.offset - (uint64_t)path->call_sp.offset);
    /* GCC may call a function that it knows from no frame at all. */
    if (arch->lr == US_REG_NONE && size == arch->word_size)
        return path->machine.slot_count == 0;
    return size > 0 && size % arch->decoder->stack_alignment == 0;
}

static bool is_plausible(const struct us_arch *arch, const struct us_rule *rule)
{
    struct us_place cfa = rule->cfa;
    struct us_place pc = rule->pc;
    if (cfa.kind == US_PLACE_REG) {
        if (cfa.reg == arch->sp && cfa.offset < 0)
            return false;
    } else if (cfa.kind != US_PLACE_AT_REG ||
               (cfa.reg != arch->sp && !us_code_is_preserved(arch, cfa.reg))) {
        return false; /* a stack pointer loaded from elsewhere is that of a longjmp */
    }
    if (pc.kind == US_PLACE_REG)
        return pc.offset == 0 && pc.reg != arch->sp;
    if (pc.kind == US_PLACE_AT_CFA)
        return cfa.kind != US_PLACE_REG || cfa.reg != arch->sp ||
               (int64_t)cfa.offset + pc.offset >= 0;
    return pc.kind == US_PLACE_AT_REG && pc.addend == 0;
}

/* The link register may have been copied before the site, to be saved in the caller's frame. */
static bool has_filled_link_slot(const struct us_arch *arch, const struct us_machine *machine,
                                 struct us_value reloaded)
{
    for (unsigned i = 0; i < machine->slot_count && arch->caller_save_area; i++) {
        const struct us_slot *slot = &machine->slots[i];
        if (slot->base == arch->sp && slot->offset > 0 &&
            (slot->offset <= 2 * arch->word_size || slot->offset == reloaded.slot) &&
            slot->value.kind == US_VALUE_REG)
            return true;
    }
    return false;
}

/* Half-way through a prologue, a register may yet be saved by way of the stack pointer, to be
 * restored by way of the frame pointer. Nothing here relates the two. */
static bool may_be_unsaved(const struct us_arch *arch, const struct us_machine *machine,
                           unsigned reg, struct us_value value)
{
    bool by_other_base = value.kind == US_VALUE_LOADED_TWICE ||
                         (value.kind == US_VALUE_LOADED && value.reg != arch->sp);
    return by_other_base && value.reg != reg &&
           (us_machine_has_stored(machine, reg) ||
            (reg == arch->lr && has_filled_link_slot(arch, machine, value)));
}

/* So may the register that holds the old SP while x86 realigns a frame. */
static bool may_be_unsaved_cfa(const struct us_arch *arch, const struct us_machine *machine,
                               struct us_value cfa)
{
    bool may = false;
    if (arch->lr == US_REG_NONE && cfa.kind == US_VALUE_LOADED && cfa.reg == arch->fp)
        for (unsigned reg = 0; reg < US_REG_COUNT; reg++)
            may |= !us_code_is_preserved(arch, reg) && us_machine_has_stored(machine, reg);
    return may;
}

static bool make_rule(const struct us_arch *arch, const struct us_path *path, struct us_value cfa,
                      struct us_value return_address, struct us_rule *rule)
{
    *rule = (struct us_rule){.via = US_VIA_CODE, .signed_return = path->machine.signs_return};
    rule->cfa = place_of(cfa);
    rule->pc = saved_place(return_address, rule->cfa);
    for (unsigned reg = 0; reg < US_REG_COUNT; reg++) {
        struct us_value value = path->machine.regs[reg];
        if (reg == arch->sp || (path->calls == 0 && us_value_is_initial(value, reg)))
            continue; /* a helper routine's caller may count on any register */
        if (!us_code_is_preserved(arch, reg) || may_be_unsaved(arch, &path->machine, reg, value))
            rule->regs[reg].kind = US_PLACE_UNKNOWN;
        else if (!us_value_is_initial(value, reg))
            rule->regs[reg] = saved_place(value, rule->cfa);
    }
    /* A stub may call from no frame, with its return address in a register that survives. */
    bool is_stub = rule->pc.kind == US_PLACE_REG &&
                   (rule->pc.reg == arch->lr || us_code_is_preserved(arch, rule->pc.reg));
    return is_plausible(arch, rule) && (is_stub || frame_suits_calls(arch, path, cfa)) &&
           !may_be_unsaved_cfa(arch, &path->machine, cfa) &&
           !may_be_unsaved(arch, &path->machine, arch->lr, return_address);
}

/* Pointers to functions are read; the addresses of cases are mostly worked out. */
static bool is_worked_out(const struct us_arch *arch, struct us_value target)
{
    if (target.kind == US_VALUE_ENTRY)
        return target.offset != 0 || target.entry_size != (int8_t)arch->word_size;
    if (target.kind == US_VALUE_REG || target.kind == US_VALUE_LOADED)
        return target.offset != 0;
    return target.kind != US_VALUE_FETCHED && target.kind != US_VALUE_LOADED_TWICE;
}

static enum us_exit trust_in_target(const struct us_arch *arch, struct us_value target)
{
    if (target.kind == US_VALUE_GLOBAL)
        return US_EXIT_FOUND;
    return us_code_reads_backwards(arch) || !is_worked_out(arch, target) ? US_EXIT_DOUBTFUL
                                                                         : US_EXIT_NONE;
}

/* A tail call hands on the registers that the function was given. */
static bool restores_registers(const struct us_arch *arch, const struct us_machine *machine)
{
    for (unsigned reg = 0; reg < US_REG_COUNT; reg++) {
        struct us_value value = machine->regs[reg];
        bool is_loaded = (value.kind == US_VALUE_LOADED && value.offset == 0) ||
                         value.kind == US_VALUE_LOADED_TWICE;
        /* A function without a frame may have parked its global pointer in a scratch register. */
        bool is_moved_back =
            reg && reg == arch->decoder->global_pointer && us_value_is_initial(value, value.reg);
        if (us_code_is_preserved(arch, reg) && !is_loaded && !us_value_is_initial(value, reg) &&
            !is_moved_back)
            return false;
    }
    return true;
}

/* An indirect jump is surely a tail call if it goes through a global pointer, or if the frame was
 * taken down on the way to it. */
static enum us_exit read_indirect_jump(const struct us_module *module, const struct us_stop *stop,
                                       struct us_rule *rule)
{
    const struct us_arch *arch = module->arch;
    const struct us_path *path = stop->path;
    struct us_value sp = path->machine.regs[arch->sp];
    enum us_exit at_least = trust_in_target(arch, stop->target);
    if (at_least == US_EXIT_DOUBTFUL && !restores_registers(arch, &path->machine))
        at_least = US_EXIT_NONE;
    if (arch->lr == US_REG_NONE) {
        struct us_value pushed = us_machine_load_word(&path->machine, module, sp);
        return make_rule(arch, path, us_value_add(arch, sp, arch->word_size), pushed, rule)
                   ? at_least
                   : US_EXIT_NONE;
    }
    struct us_value link = path->machine.regs[arch->lr];
    bool raised = us_value_is_from(sp, arch->sp) ? sp.offset > 0 : link.kind != US_VALUE_REG;
    /* A switch may drop the room for a call's arguments just before it jumps. */
    raised = raised && !(link.kind == US_VALUE_REG && is_worked_out(arch, stop->target) &&
                         stop->target.kind != US_VALUE_GLOBAL);
    if (link.kind == US_VALUE_STALE && raised && stop->target.kind == US_VALUE_LOADED)
        link = stop->target; /* a return through a register other than the link register */
    if (!make_rule(arch, path, sp, link, rule))
        return US_EXIT_NONE;
    /* Nothing shows where a target came from that was ready at the site. */
    if (raised && !path->calls && link.kind == US_VALUE_REG && stop->target.kind == US_VALUE_REG)
        return US_EXIT_DOUBTFUL;
    return raised || path->calls > 0 ? US_EXIT_FOUND : at_least;
}

static enum us_exit read_to_exit(const struct us_reading *reading, bool recall_constants,
                                 struct us_rule *rule)
{
    const struct us_arch *arch = reading->module->arch;
    struct us_search_plan plan = {.start = reading->site,
                                  .start_is_return_address = !reading->exact,
                                  .steps = EXIT_STEPS,
                                  .recall_constants = recall_constants,
                                  .function_end = us_reading_function_end(reading)};
    us_search_start(reading->search, reading->module, &plan);

    enum us_exit best = US_EXIT_NONE;
    struct us_stop stop;
    while (best != US_EXIT_FOUND && us_search_next(reading->search, &stop)) {
        unsigned link = arch->decoder->millicode_link;
        if (link && reading->exact && us_value_is_initial(stop.target, link))
            return US_EXIT_MILLICODE;
        struct us_rule candidate;
        enum us_exit found = US_EXIT_NONE;
        if (stop.kind == US_STOP_INDIRECT)
            found = read_indirect_jump(reading->module, &stop, &candidate);
        else if (make_rule(arch, stop.path, stop.path->machine.regs[arch->sp], stop.target,
                           &candidate))
            found = US_EXIT_FOUND;
        if (found > best) {
            best = found;
            reading->search->notes.after_exit = stop.path->at;
            reading->search->notes.saved_elsewhere = stop.path->machine.saved_elsewhere;
            *rule = candidate;
        }
    }
    return best;
}

/* The site may be a branch target too, so what comes before it is only a last resort. It may
 * show that a register is about to be saved in the very slot from which the exit restores it. */
enum us_exit us_read_to_exit(const struct us_reading *reading, struct us_rule *rule)
{
    enum us_exit found = read_to_exit(reading, false, rule);
    bool is_settled =
        found != US_EXIT_NONE && !reading->search->notes.saved_elsewhere &&
        !(us_has_back_chain(reading->module->arch) && rule->cfa.kind == US_PLACE_AT_REG);
    if (is_settled || !reading->exact ||
        us_code_run_start(reading->module, reading->site).address == reading->site.address)
        return found;
    return read_to_exit(reading, true, rule);
}
