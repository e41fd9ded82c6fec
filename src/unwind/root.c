#include "unwind/root.h"

#include "unwind/code/peek.h"
#include "unwind/runtime.h"
#include "unwind/start_code.h"
#include "unwind/tables/fde.h"

enum {
    MAX_ENTRY_INSTRUCTIONS = 96,
    MAX_ENTRY_FRAME = 176, /* what entry code may put beneath the arguments, in bytes */
    MAX_ARGUMENTS = 1 << 20,
    MAX_ARGUMENTS_CHECKED = 8,
    MAX_ARGUMENT_DISTANCE = 16 << 20, /* from the vector up to its strings */
};

/* Follows the entry point past calls and branches not taken, and through plain jumps. */
static bool is_on_entry_path(const struct us_module *module, uint64_t address)
{
    const struct us_arch *arch = module->arch;
    struct us_position at = {module->entry & arch->code_mask,
                             us_has_compact_bit(arch) && module->entry & 1};
    struct us_insn insn = {0};
    struct us_code code;
    for (unsigned i = 0; i < MAX_ENTRY_INSTRUCTIONS && us_code_at(module, at, &code); i++) {
        code.state = insn.next_state;
        if (!us_decode(&code, &insn))
            return false;
        if (address - at.address < insn.length)
            return true;
        at.address += insn.length;
        if (insn.condition != US_ALWAYS)
            continue;
        if (insn.flow == US_FLOW_JUMP && insn.target_reg == US_REG_NONE)
            at = (struct us_position){insn.target, at.compact != insn.switches_isa};
        else if (insn.flow == US_FLOW_JUMP || insn.flow == US_FLOW_RETURN ||
                 insn.flow == US_FLOW_TRAP)
            return false;
    }
    return false;
}

static bool is_entry_code(struct us_module *module, uint64_t address)
{
    if (!module->entry)
        return false;
    uint64_t entry = module->entry & module->arch->code_mask;
    struct us_fde fde;
    if (us_find_in_eh_frame(module, entry, &fde) == US_FOUND) {
        if (address - fde.start < fde.size)
            return true;
        /* The path would run on past a call that never returns, into the next function. */
        if (address - entry < MAX_ENTRY_INSTRUCTIONS * 8 &&
            us_find_in_eh_frame(module, address, &fde) == US_FOUND)
            return false;
    }
    return is_on_entry_path(module, address);
}

static bool follows_clone(const struct us_module *module, uint64_t address)
{
    struct us_code code;
    return module->arch->follows_clone &&
           us_code_at(module, (struct us_position){.address = address}, &code) &&
           module->arch->follows_clone(module->arch, code.bytes, code.offset);
}

static enum us_root evidence_of_role(enum us_role role)
{
    switch (role) {
    case US_ROLE_ENTRY:
        return US_ROOT_IF_STUCK;
    case US_ROLE_STARTS_MAIN:
        return US_ROOT_IF_UNCALLED;
    case US_ROLE_STARTS_THREAD:
        return US_ROOT_YES;
    case US_ROLE_ENDS_GOROUTINE:
        return US_ROOT_PLANTED;
    default:
        return US_ROOT_NO;
    }
}

enum us_root us_root_evidence(struct us_module *module, struct us_site site,
                              const struct us_rule *rule)
{
    uint64_t address = us_site_row(site);
    bool has_no_caller = !rule || rule->outermost;
    /* The parent runs the instructions after the system call too, but makes no call there. */
    bool may_be_child = !site.exact || (rule && rule->outermost);
    enum us_root evidence = US_ROOT_IF_STUCK;
    if (!is_entry_code(module, address) && !(may_be_child && follows_clone(module, site.address)))
        evidence = evidence_of_role(us_role_at(module, address));
    if (evidence >= US_ROOT_IF_STUCK || site.exact)
        return evidence == US_ROOT_IF_STUCK && has_no_caller ? US_ROOT_YES : evidence;
    if (us_may_start_fiber(module, site))
        return rule && rule->outermost ? US_ROOT_YES : US_ROOT_IF_UNCALLED;
    return us_ends_routine(module, site) ? US_ROOT_OF_CHAIN : evidence;
}

/* A count, that many ascending pointers to strings further up, and a null. */
static bool is_argument_vector(const struct us_arch *arch, const struct us_memory *memory,
                               uint64_t address)
{
    unsigned size = arch->word_size;
    uint64_t count;
    if (!us_memory_read(memory, address, size, arch->big_endian, &count) || count == 0 ||
        count > MAX_ARGUMENTS)
        return false;
    uint64_t end = address + (count + 1) * size;
    uint64_t previous = end;
    uint64_t word;
    for (uint64_t i = 1; i <= count && i <= MAX_ARGUMENTS_CHECKED; i++, previous = word)
        if (!us_memory_read(memory, address + i * size, size, arch->big_endian, &word) ||
            word <= previous || word - end > MAX_ARGUMENT_DISTANCE)
            return false;
    if (!us_memory_read(memory, end, size, arch->big_endian, &word))
        return count >= MAX_ARGUMENTS_CHECKED;
    return word == 0;
}

bool us_is_initial_stack(const struct us_arch *arch, const struct us_memory *memory, uint64_t sp)
{
    unsigned reach = MAX_ENTRY_FRAME + (unsigned)arch->loader_frame;
    for (unsigned offset = 0; offset <= reach; offset += arch->word_size)
        if (is_argument_vector(arch, memory, sp + offset))
            return true;
    return false;
}
