#include "profile/calls.h"

#include "elf/exports.h"
#include "object/details.h"
#include "unwind/code/peek.h"

/* In bytes. A longer caller gets the benefit of the doubt. The functions that it calls are searched
 * for tail calls while the budget lasts, and wrappers always. */
enum { LONGEST_CALLER = 8192, BUDGET = 4096, LONGEST_WRAPPER = 256 };
enum { MOST_EXITS = 1 << 17, MOST_TARGETS = 1024, MOST_JUMPS = 2, LONGEST_THUNK = 4 };

struct tracer {
    struct us_call_notes *notes;
    const struct us_routine *callee;
    uint64_t budget;
    unsigned targets; /* looked up so far */
};

void us_call_notes_free(struct us_call_notes *notes)
{
    us_map_free(&notes->exit_numbers);
    us_vec_free(&notes->exits);
}

struct us_routine us_routine_at(struct us_object *object, uint64_t address)
{
    struct us_code_address at = {address, 0};
    struct us_symbol symbol;
    struct us_function function;
    if (!object || !us_object_module(object))
        return (struct us_routine){0};
    const char *suffix =
        us_object_symbol(object, at, &symbol) && symbol.name ? strrchr(symbol.name, '@') : NULL;
    if (suffix && strcmp(suffix, "@plt") == 0)
        return (struct us_routine){object, symbol.start, .stub = symbol.name};
    if (!us_object_function(object, at, &function))
        return (struct us_routine){0};
    return (struct us_routine){object, function.start, function.size,
                               .compact = function.isa == US_ISA_COMPACT};
}

static bool is_same(const struct us_routine *left, const struct us_routine *right)
{
    return left->object && left->object == right->object && left->start == right->start;
}

static struct us_routine find_export(struct us_object *object, const char *stub)
{
    const struct us_symtab *symtab = us_object_symbols(object);
    struct us_elf_symbol symbol;
    if (!symtab || !symtab->binary ||
        !us_elf_export(symtab->binary, stub, strlen(stub) - strlen("@plt"), &symbol))
        return (struct us_routine){0};
    uint64_t start = us_code_of_function(symtab->binary, symtab->descriptors, symbol.value);
    struct us_routine routine = us_routine_at(object, start & ~symtab->isa_bit);
    routine.is_chosen_at_run_time = symbol.type == STT_GNU_IFUNC;
    return routine;
}

/* The function at an address. A stub is followed if it leads into the callee's binary. */
static struct us_routine target_at(struct tracer *tracer, struct us_object *object,
                                   uint64_t address)
{
    if (++tracer->targets > MOST_TARGETS)
        return (struct us_routine){0};
    struct us_routine routine = us_routine_at(object, address);
    struct us_object *library = tracer->callee->object;
    if (!routine.stub || !library || is_same(&routine, tracer->callee))
        return routine;
    struct us_routine found = find_export(library, routine.stub);
    return found.object ? found : routine;
}

/* An instruction that may leave a routine. */
struct us_exit {
    uint64_t target;
    uint32_t offset; /* of the next instruction */
    enum { CALL, JUMP, INDIRECT_CALL, INDIRECT_JUMP, THUNK, NO_MORE } kind;
};

/* The first from `offset` on. */
static struct us_exit decode_exit(const struct us_routine *routine, uint32_t offset)
{
    const struct us_module *module = us_object_module(routine->object);
    while (offset < routine->size) {
        struct us_position at = {routine->start + offset, routine->compact};
        struct us_insn insn;
        if (!us_code_decode_at(module, at, &insn)) {
            offset += module->arch->decoder->alignment;
            continue;
        }
        offset += insn.length;
        uint64_t target = insn.target;
        bool is_direct = insn.target_reg == US_REG_NONE ||
                         (insn.flow != US_FLOW_NEXT && us_code_far_target(module, at, &target));
        at.address += insn.length;
        if (insn.flow == US_FLOW_CALL)
            return (struct us_exit){target, offset, is_direct ? CALL : INDIRECT_CALL};
        if (insn.flow == US_FLOW_JUMP && (!is_direct || target - routine->start >= routine->size))
            return (struct us_exit){target, offset, is_direct ? JUMP : INDIRECT_JUMP};
        if (insn.effect_count == 1 && (uint64_t)insn.effects[0].value == at.address &&
            us_code_follows_thunk(module, at))
            return (struct us_exit){target, offset, THUNK};
    }
    return (struct us_exit){.kind = NO_MORE};
}

/* Steps from a zeroed `exit` through those of a routine of at most LONGEST_CALLER bytes. */
static bool next_exit(struct tracer *tracer, const struct us_routine *routine, struct us_exit *exit)
{
    struct us_call_notes *notes = tracer->notes;
    uint32_t *number = us_map_at(&notes->exit_numbers, routine->start,
                                 (uint64_t)(uintptr_t)routine->object << 16 ^ exit->offset);
    if (number && *number != US_NONE) {
        *exit = notes->exits.items[*number];
    } else {
        *exit = decode_exit(routine, exit->offset);
        if (number && us_vec_push(&notes->exits, *exit))
            *number = (uint32_t)notes->exits.count - 1;
    }
    return exit->kind != NO_MORE;
}

static bool is_leaf(struct tracer *tracer, const struct us_routine *routine)
{
    for (struct us_exit exit = {0}; routine->size <= LONGEST_CALLER;) {
        if (!next_exit(tracer, routine, &exit))
            return true;
        if (exit.kind == CALL || exit.kind == INDIRECT_CALL)
            return false;
    }
    return false;
}

/* Whether entering `routine` can lead to the callee with no frame in between. */
static bool leads_to_callee(struct tracer *tracer, const struct us_routine *routine, unsigned jumps)
{
    const struct us_routine *callee = tracer->callee;
    if (!routine->object)
        return true;
    if (is_same(routine, callee))
        return true;
    /* What IFUNCs choose among are string and maths routines, nearly all of them leaves. */
    if (routine->is_chosen_at_run_time)
        return is_leaf(tracer, callee);
    /* Lazy binding goes on from a stub to the nameless head of their table. */
    if (routine->stub)
        return callee->object == routine->object && routine->start - callee->start < callee->size;
    bool is_wrapper = routine->size <= LONGEST_WRAPPER;
    if (jumps == MOST_JUMPS || (!is_wrapper && routine->size > tracer->budget))
        return false;
    tracer->budget -= is_wrapper ? 0 : routine->size;
    for (struct us_exit exit = {0}; next_exit(tracer, routine, &exit);) {
        if (exit.kind == INDIRECT_JUMP && is_wrapper)
            return true;
        if (exit.kind != JUMP)
            continue;
        struct us_routine next = target_at(tracer, routine->object, exit.target);
        if (leads_to_callee(tracer, &next, jumps + 1))
            return true;
    }
    return false;
}

static bool calls_callee(struct tracer *tracer, const struct us_routine *routine,
                         const struct us_exit *exit)
{
    const struct us_routine *callee = tracer->callee;
    if (exit->kind == THUNK)
        return callee->object && callee->size <= LONGEST_THUNK;
    if (exit->kind != CALL)
        return exit->kind == INDIRECT_CALL;
    struct us_routine target = target_at(tracer, routine->object, exit->target);
    return leads_to_callee(tracer, &target, 0);
}

static struct us_call_path path_through(struct tracer *tracer, struct us_routine routine)
{
    struct us_call_path path = {.first = routine};
    if (!routine.size || routine.size > LONGEST_CALLER) {
        path.is_complete = true;
        return path;
    }
    /* Mostly there is a plain call, and then no other function needs to be looked at. */
    const struct us_routine *callee = tracer->callee;
    unsigned count = 0;
    bool is_plain = false;
    for (struct us_exit exit = {0}; routine.object == callee->object && !(is_plain && count > 1) &&
                                    next_exit(tracer, &routine, &exit);) {
        bool calls = exit.kind == CALL && exit.target == callee->start;
        count += calls || exit.kind == INDIRECT_CALL;
        is_plain |= calls;
        path.return_address = calls ? routine.start + exit.offset : path.return_address;
    }
    count = is_plain ? count : 0;
    for (struct us_exit exit = {0}; !is_plain && count < 2 && next_exit(tracer, &routine, &exit);)
        if (calls_callee(tracer, &routine, &exit)) {
            count++;
            path.return_address = routine.start + exit.offset;
        }
    path.is_complete = count;
    path.return_address = count == 1 ? path.return_address : 0;
    return path;
}

/* A function that cannot be the caller may have handed its frame to one that can. */
static struct us_call_path follow_tail_calls(struct tracer *tracer, struct us_routine routine,
                                             unsigned jumps)
{
    struct us_call_path own = path_through(tracer, routine), found = own;
    if (own.is_complete || jumps == MOST_JUMPS)
        return own;
    for (struct us_exit exit = {0}; next_exit(tracer, &routine, &exit);) {
        struct us_routine next = exit.kind == JUMP ? target_at(tracer, routine.object, exit.target)
                                                   : (struct us_routine){0};
        if (!next.size || next.is_chosen_at_run_time || is_same(&next, &found.first))
            continue;
        struct us_call_path path = follow_tail_calls(tracer, next, jumps + 1);
        if (path.is_complete && found.is_complete)
            return own;
        found = path.is_complete ? path : found;
    }
    return found;
}

static struct us_routine called_before(struct tracer *tracer, struct us_object *object,
                                       uint64_t return_address)
{
    const struct us_module *module = us_object_module(object);
    struct us_position at = {return_address, us_routine_at(object, return_address - 1).compact};
    unsigned link;
    struct us_position call = {at.address - 4, at.compact};
    if (!module ||
        !(us_code_enter_call(module, &at, &link) || us_code_far_target(module, call, &at.address)))
        return (struct us_routine){0};
    struct us_routine routine = target_at(tracer, object, at.address);
    return routine.is_chosen_at_run_time ? us_routine_at(object, at.address) : routine;
}

struct us_call_path us_trace_call(struct us_call_notes *notes, struct us_object *object,
                                  uint64_t return_address, const struct us_routine *callee)
{
    if (notes->exits.count > MOST_EXITS)
        us_call_notes_free(notes);
    struct tracer tracer = {notes, callee, BUDGET, 0};
    struct us_routine first = called_before(&tracer, object, return_address);
    if (!first.object)
        return (struct us_call_path){0};
    struct us_call_path path = follow_tail_calls(&tracer, first, 0);
    path.is_direct = !path.is_complete && is_same(&first, callee);
    return path;
}
