/* Finds a function's entry: from its symbol, or else from what a prologue looks like. */
#include "unwind/code/code.h"
#include "unwind/tables/fde.h"

enum {
    MAX_GUESSES = 6,
    MAX_PROLOGUE = 256, /* bytes between two instructions that build one frame */
    PROLOGUE_STEPS = 200,
    MAX_GAP_DISTANCE = 4096,
    MAX_GAPS = 48, /* tried in vain; after a success, MAX_GUESSES at most */
    LONGEST_INSTRUCTION = 15,
    MAX_SIZELESS_FUNCTION = 32, /* bytes */
};

/* How an instruction may start to build a frame. */
enum opening {
    OPENS_NOTHING,
    SAVES, /* a register outside any frame of its own, or copies one that cannot be stored */
    LOWERS_STACK,
};

static enum opening opening_of(const struct us_arch *arch, const struct us_effect *effect)
{
    enum { GENERAL_REGISTERS = 32 };
    if (effect->op == US_OP_ADD && effect->reg == arch->sp)
        return effect->base == arch->sp && effect->value < 0 ? LOWERS_STACK : OPENS_NOTHING;
    if (effect->op == US_OP_ADD)
        return effect->base == arch->lr && arch->lr >= GENERAL_REGISTERS ? SAVES : OPENS_NOTHING;
    bool saves =
        effect->op == US_OP_STORE && effect->base == arch->sp &&
        (effect->reg == arch->sp ? arch->caller_save_area
                                 : effect->value < 0 && us_code_is_preserved(arch, effect->reg));
    return saves ? SAVES : OPENS_NOTHING;
}

static bool could_open(const struct us_arch *arch, const struct us_insn *insn, enum opening least)
{
    unsigned millicode = arch->decoder->millicode_link;
    if (millicode && insn->flow == US_FLOW_CALL && insn->link == millicode)
        return true;
    bool opens = false;
    for (unsigned i = 0; i < insn->effect_count; i++)
        opens |= opening_of(arch, &insn->effects[i]) >= least;
    return opens && insn->flow == US_FLOW_NEXT && insn->condition == US_ALWAYS;
}

static bool opens_frame(const struct us_module *module, struct us_position at, enum opening least)
{
    const struct us_decoder *decoder = module->arch->decoder;
    struct us_code code;
    struct us_insn insn;
    return us_code_at(module, at, &code) && us_decode(&code, &insn) &&
           could_open(module->arch, &insn, least) &&
           (!decoder->starts_instruction || decoder->starts_instruction(&code)) &&
           !(decoder->is_data && decoder->is_data(&code));
}

static bool looks_like_other_isa(const struct us_module *module, struct us_position at)
{
    const struct us_decoder *decoder = module->arch->decoder;
    struct us_code code;
    return !at.compact && decoder->looks_compact && us_code_at(module, at, &code) &&
           decoder->looks_compact(&code);
}

/* Steps `at` back to the nearest such instruction, but not below `low`, nor far into Thumb. */
static bool find_opening(const struct us_module *module, struct us_position *at, uint64_t low,
                         enum opening least)
{
    enum { ISA_CHECK_SPACING = 128, MAX_OTHER_ISA = 3 };
    unsigned step = us_insn_alignment(module->arch->decoder, at->compact);
    unsigned other_isa = 0;
    while (at->address >= step && at->address - step >= low && other_isa < MAX_OTHER_ISA) {
        at->address -= step;
        if (opens_frame(module, *at, least) && !looks_like_other_isa(module, *at))
            return true;
        if (at->address % ISA_CHECK_SPACING == 0)
            other_isa = looks_like_other_isa(module, *at) ? other_isa + 1 : 0;
    }
    return false;
}

static uint64_t back_by(uint64_t address, uint64_t distance)
{
    return address > distance ? address - distance : 0;
}

static bool leads_to(const struct us_reading *reading, struct us_position from, uint64_t goal)
{
    struct us_search_plan plan = {.start = from,
                                  .steps = PROLOGUE_STEPS,
                                  .avoid_calls = true,
                                  .has_goal = true,
                                  .goal = goal,
                                  .low = from.address,
                                  .high = goal + MAX_PROLOGUE};
    us_search_start(reading->search, reading->module, &plan);
    struct us_stop stop;
    while (us_search_next(reading->search, &stop))
        if (stop.kind == US_STOP_GOAL)
            return true;
    return false;
}

/* A frame may be built in several steps: spilled arguments, saved registers, locals. */
static struct us_position first_opening(const struct us_reading *reading, struct us_position at)
{
    struct us_position earlier = at;
    for (unsigned i = 0; i < US_REG_COUNT; i++, at = earlier)
        if (!find_opening(reading->module, &earlier, back_by(at.address, MAX_PROLOGUE), SAVES) ||
            !leads_to(reading, earlier, at.address))
            break;
    return at;
}

/* A frame without the return address may be a leaf's, or just the arguments of a call in the middle
 * of a function; the next guess tells which. */
static enum us_entry read_from_guesses(const struct us_reading *reading, bool before_prologue,
                                       struct us_rule *rule)
{
    struct us_position at = reading->site;
    uint64_t low = back_by(at.address, before_prologue ? MAX_PROLOGUE : US_MAX_FUNCTION);
    enum us_entry best = US_ENTRY_NONE;
    enum opening least = before_prologue ? SAVES : LOWERS_STACK;
    for (unsigned i = 0; i < MAX_GUESSES && find_opening(reading->module, &at, low, least); i++) {
        at = first_opening(reading, at);
        struct us_rule guess;
        enum us_entry found =
            us_read_from(reading, at.address,
                         before_prologue ? US_FROM_GUESS_WITHOUT_CALLS : US_FROM_GUESS, &guess);
        /* A function that calls has a prologue, most likely the nearest. What bars the way from
         * there may only look like a constant. */
        if (found == US_ENTRY_NONE && i == 0 && !reading->exact &&
            reading->module->arch->decoder->is_data)
            found = us_read_from(reading, at.address, US_FROM_GUESS_THROUGH_DATA, &guess);
        /* A site that only a computed jump could reach has no prologue ahead. */
        bool is_beyond_another = found != US_ENTRY_NONE && guess.doubtful &&
                                 (before_prologue || (found == US_ENTRY_DISPATCHES && i > 0));
        if (found == US_ENTRY_NONE || found < best || is_beyond_another)
            continue;
        best = found;
        *rule = guess;
        if (before_prologue || guess.pc.kind != US_PLACE_REG ||
            guess.pc.reg != reading->module->arch->lr)
            break;
        /* A leaf makes no call. Only on ARM do compilers let one overwrite the return address. */
        if (reading->search->notes.unsaved_past_goal && !reading->module->arch->has_thumb &&
            best > US_ENTRY_DOUBTFUL)
            best = US_ENTRY_DOUBTFUL;
    }
    return best;
}

/* Whether padding, a call, or an instruction that does not go on, could end here. */
static bool follows_gap(const struct us_module *module, struct us_position at)
{
    for (unsigned length = 1; length <= LONGEST_INSTRUCTION; length++) {
        struct us_insn insn;
        if (us_code_decode_at(module, (struct us_position){at.address - length, false}, &insn) &&
            insn.length == length &&
            (insn.padding || (insn.flow != US_FLOW_NEXT && insn.condition == US_ALWAYS)))
            return true;
    }
    return false;
}

static bool starts_with_prologue(const struct us_module *module, struct us_position at)
{
    enum { MAX_BEFORE_PROLOGUE = 4 };
    struct us_insn insn;
    for (unsigned i = 0; i < MAX_BEFORE_PROLOGUE; i++, at.address += insn.length) {
        if (!us_code_decode_at(module, at, &insn) || insn.flow != US_FLOW_NEXT)
            return false;
        if (could_open(module->arch, &insn, LOWERS_STACK))
            return true;
    }
    return false;
}

/* Where code cannot be read backwards, a prologue after a gap passes for an entry if it leads to
 * the site and keeps the stack aligned at its calls. Any byte may look like a gap, so an earlier
 * such entry is the better one, unless it has to pass a call that may not return where a later and
 * aligned one need not. The search ends at code that has a table. */
static enum us_entry read_from_gaps(const struct us_reading *reading, struct us_rule *rule)
{
    enum { TABLE_CHECK_SPACING = 16, FUNCTION_ALIGNMENT = 16 };
    struct us_module *module = reading->module;
    struct us_position at = {reading->site.address - !reading->exact, false};
    enum us_entry best = US_ENTRY_NONE;
    bool is_sure = false;
    for (unsigned back = 0, effort = 0; back < MAX_GAP_DISTANCE && effort < MAX_GAPS;
         back++, at.address--) {
        struct us_fde other;
        if (back % TABLE_CHECK_SPACING == TABLE_CHECK_SPACING - 1 &&
            us_find_in_eh_frame(module, at.address, &other) == US_FOUND)
            break;
        if (!starts_with_prologue(module, at) || !follows_gap(module, at))
            continue;
        struct us_rule guess;
        enum us_entry found = us_read_from(reading, at.address, US_FROM_ALIGNED_GUESS, &guess);
        is_sure |= found == US_ENTRY_FOUND && at.address % FUNCTION_ALIGNMENT == 0;
        if (found >= (is_sure ? US_ENTRY_FOUND : US_ENTRY_DOUBTFUL) ||
            (found == US_ENTRY_DISPATCHES && reading->is_last_resort && best == US_ENTRY_NONE)) {
            best = US_ENTRY_DOUBTFUL;
            *rule = guess;
        }
        effort += best == US_ENTRY_NONE ? 1 : MAX_GAPS / MAX_GUESSES;
    }
    return best;
}

/* GCC's name for the part of a function that it moved away, which starts inside the frame. */
static bool is_fragment(const struct us_function *function)
{
    return function->name && strstr(function->name, ".cold");
}

enum us_entry us_read_from_entry(const struct us_reading *reading, bool before_prologue,
                                 struct us_rule *rule)
{
    if (us_reading_function_end(reading))
        return is_fragment(&reading->function)
                   ? US_ENTRY_NONE
                   : us_read_from(reading, reading->function.start, US_FROM_SYMBOL, rule);
    if (!us_code_reads_backwards(reading->module->arch))
        return read_from_gaps(reading, rule);
    enum us_entry guessed = read_from_guesses(reading, before_prologue, rule);
    /* A symbol without a size may be a label within a function, so it is the last resort. */
    if (guessed != US_ENTRY_NONE || !reading->has_function ||
        reading->site.address - reading->function.start > MAX_SIZELESS_FUNCTION)
        return guessed;
    enum us_entry found = us_read_from(reading, reading->function.start, US_FROM_SYMBOL, rule);
    return found == US_ENTRY_FOUND ? US_ENTRY_DOUBTFUL : found;
}
