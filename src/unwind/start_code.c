#include "unwind/start_code.h"

#include "unwind/code/peek.h"
#include "unwind/runtime.h"
#include "unwind/tables/fde.h"

enum { MAX_LOOK_AHEAD = 16, MAX_FIBER_EXIT = 8, MAX_FIBER_START = 128 /* bytes */ };

/* The way from a return address to the next call, with no branch taken. */
struct sequel {
    bool calls;
    struct us_insn last; /* the call, or else what ended the way */
    unsigned length;     /* in instructions */
    bool jumps, uses_stack;
};

static struct us_position position_of(struct us_site site)
{
    return (struct us_position){site.address, site.isa == US_ISA_COMPACT};
}

static bool uses_stack(const struct us_arch *arch, const struct us_insn *insn)
{
    bool uses = false;
    for (unsigned i = 0; i < insn->effect_count; i++)
        uses |= insn->effects[i].base == arch->sp &&
                (insn->effects[i].op == US_OP_STORE || insn->effects[i].reg == arch->sp);
    return uses;
}

static void read_sequel(const struct us_module *module, struct us_site site, struct sequel *sequel)
{
    struct us_position at = position_of(site);
    struct us_insn *insn = &sequel->last;
    *sequel = (struct sequel){0};
    for (; sequel->length < MAX_LOOK_AHEAD && us_code_decode_at(module, at, insn);
         sequel->length++) {
        /* In a static program, a call to a weak function that is not there is never made. */
        if (insn->flow == US_FLOW_CALL && insn->target_reg == US_REG_NONE && !insn->target)
            insn->flow = US_FLOW_NEXT;
        sequel->calls = insn->flow == US_FLOW_CALL;
        sequel->uses_stack |= uses_stack(module->arch, insn);
        at.address += insn->length;
        if (insn->flow == US_FLOW_NEXT || (insn->condition != US_ALWAYS && !sequel->calls))
            continue;
        if (insn->flow != US_FLOW_JUMP || insn->target_reg != US_REG_NONE)
            return;
        sequel->jumps = true;
        at = (struct us_position){insn->target, at.compact != insn->switches_isa};
    }
}

static enum us_role role_of_callee(const struct us_module *module, const struct sequel *sequel)
{
    return sequel->calls && sequel->last.target_reg == US_REG_NONE
               ? us_role_at(module, sequel->last.target)
               : US_ROLE_NONE;
}

static bool is_function_start(const struct us_module *module, uint64_t address)
{
    struct us_function function;
    return module->function_at && module->function_at(module->owner, address, &function) &&
           function.start == address;
}

/* Whether one of the next few instructions calls setcontext, or branches to it. */
static bool goes_to_setcontext(const struct us_module *module, struct us_site site)
{
    struct us_position at = position_of(site);
    struct us_insn insn;
    for (unsigned i = 0; i < MAX_FIBER_EXIT && us_code_decode_at(module, at, &insn); i++) {
        bool branches = insn.flow == US_FLOW_JUMP || insn.flow == US_FLOW_CALL;
        if (branches && insn.target_reg == US_REG_NONE &&
            us_role_at(module, insn.target) == US_ROLE_SETS_CONTEXT &&
            is_function_start(module, insn.target))
            return true;
        if (insn.flow != US_FLOW_NEXT && insn.condition == US_ALWAYS)
            break;
        at.address += insn.length;
    }
    return false;
}

static bool is_known_by_name(const struct us_module *module, struct us_site site)
{
    return us_role_at(module, site.address) == US_ROLE_MAKES_FIBERS ||
           goes_to_setcontext(module, site);
}

/* Whether a function starts here, or one no-op earlier, whose table says that it has no caller. */
static bool starts_outermost_function(struct us_module *module, struct us_site site)
{
    enum { NO_OP_SIZE = 4 };
    struct us_fde fde;
    struct us_rule rule;
    site.exact = true;
    return us_find_in_eh_frame(module, site.address, &fde) == US_FOUND &&
           site.address - fde.start <= NO_OP_SIZE &&
           fde.start != (module->entry & module->arch->code_mask) &&
           us_eh_frame_rule(module, site, &rule) == US_FOUND && rule.outermost;
}

/* A call with no frame and no way out. Any function that could be returned to, or pointed to by a
 * junk return address, would have one or the other. */
static bool is_bare_last_call(struct us_module *module, struct us_site site)
{
    struct sequel sequel;
    read_sequel(module, site, &sequel);
    site.exact = true;
    return sequel.calls && sequel.last.target_reg == US_REG_NONE && !sequel.uses_stack &&
           !sequel.jumps && sequel.length <= MAX_FIBER_EXIT && !us_code_can_return(module, site);
}

bool us_is_planted_in_fiber(struct us_module *module, struct us_site site)
{
    return is_bare_last_call(module, site) || is_known_by_name(module, site) ||
           starts_outermost_function(module, site);
}

/* Whether the table gives the site a short function with no frame and no return. */
static bool is_in_frameless_dead_end(struct us_module *module, struct us_site site)
{
    struct us_fde fde;
    if (us_find_in_eh_frame(module, us_site_row(site), &fde) != US_FOUND ||
        fde.size > MAX_FIBER_START)
        return false;
    struct us_position at = {fde.start, site.isa == US_ISA_COMPACT};
    for (struct us_insn insn; at.address - fde.start < fde.size; at.address += insn.length)
        if (!us_code_decode_at(module, at, &insn) || insn.flow == US_FLOW_RETURN ||
            (at.address < site.address && uses_stack(module->arch, &insn)))
            return false;
    return true;
}

bool us_may_start_fiber(struct us_module *module, struct us_site site)
{
    return is_known_by_name(module, site) || is_in_frameless_dead_end(module, site);
}

bool us_ends_routine(const struct us_module *module, struct us_site site)
{
    struct us_position callee = position_of(site);
    unsigned link;
    if (us_code_enter_call(module, &callee, &link))
        return false;
    struct sequel sequel;
    read_sequel(module, site, &sequel);
    return role_of_callee(module, &sequel) == US_ROLE_FINISHES;
}
