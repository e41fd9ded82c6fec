/* Holds code reading against CFI at every instruction of a binary, and at every return address. The
 * code reader is shown no table. Prints the count of each verdict as JSON. */
#include "binary.h"
#include "facts.h"

#include "unwind/sources.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static const char usage[] =
    "usage: agreement [-s] [-e N] [-l VERDICT] BINARY\n"
    "  -s  let the code reader see function symbols\n"
    "  -e  judge only every Nth site\n"
    "  -l  list the sites that are unproved, no_rule, wrong_register or wrong\n";

static const char *const verdict_names[VERDICT_COUNT] = {"agrees", "unproved", "no_rule",
                                                         "wrong_register", "wrong"};

/* Facts wait here for the targets of forward branches. One that is displaced is merely lost. */
enum { PENDING_SLOTS = 8191 };

struct sweep {
    struct binary binary;
    unsigned long every, sites, counts[VERDICT_COUNT];
    const char *listed;
    struct facts facts;
    bool after_call;
    struct pending {
        uint64_t address;
        struct facts facts;
    } pending[PENDING_SLOTS];
};

static void print_place(const char *name, struct us_place place)
{
    printf(" %s=", name);
    if (place.kind == US_PLACE_AT_CFA || place.kind == US_PLACE_CFA)
        printf(place.kind == US_PLACE_CFA ? "cfa%+d" : "[cfa%+d]", place.offset);
    else if (place.kind == US_PLACE_AT_REG || place.kind == US_PLACE_REG)
        printf(place.kind == US_PLACE_REG ? "r%d%+d" : "[r%d%+d]", place.reg, place.offset);
    else
        fputs(place.kind == US_PLACE_SAME ? "same" : "other", stdout);
}

static void print_rule(const char *source, const struct us_rule *rule, unsigned blamed)
{
    printf("  %s:", source);
    print_place("cfa", rule->cfa);
    print_place("pc", rule->pc);
    if (blamed != US_REG_NONE) {
        char name[8];
        snprintf(name, sizeof name, "r%u", (uint8_t)blamed);
        print_place(name, rule->regs[blamed]);
    }
}

/* Returns whether the site has a table of a plain frame. */
static bool judge(struct sweep *sweep, struct us_site site, struct facts *facts)
{
    struct us_rule table, rule;
    struct us_module *module = &sweep->binary.with_tables;
    bool is_covered = us_eh_frame_rule(module, site, &table) == US_FOUND ||
                      us_debug_frame_rule(module, site, &table) == US_FOUND;
    if (!is_covered || !facts_can_use(&table))
        return false;
    if (!facts_assume(facts, sweep->binary.bare.arch, &table) || sweep->sites++ % sweep->every)
        return true;

    unsigned blamed = US_REG_NONE;
    enum verdict verdict = VERDICT_NO_RULE;
    if (us_code_rule(&sweep->binary.bare, site, &rule) == US_FOUND && !rule.outermost)
        verdict = facts_judge(facts, sweep->binary.bare.arch, &rule, &blamed);
    sweep->counts[verdict]++;
    if (sweep->listed && !strcmp(sweep->listed, verdict_names[verdict])) {
        printf("%" PRIx64 " %s", site.address, site.exact ? "pc" : "return");
        print_rule("cfi", &table, blamed);
        if (verdict != VERDICT_NO_RULE)
            print_rule("code", &rule, blamed);
        putchar('\n');
    }
    return true;
}

static void take_branch(struct sweep *sweep, uint64_t target, const struct facts *facts)
{
    struct pending *pending = &sweep->pending[target % PENDING_SLOTS];
    if (pending->address != target)
        *pending = (struct pending){.address = target};
    facts_join(&pending->facts, facts);
}

/* A branch is better evidence than a call before, which may never return. */
static void arrive(struct sweep *sweep, uint64_t address)
{
    const struct pending *pending = &sweep->pending[address % PENDING_SLOTS];
    if (pending->address != address)
        return;
    if (sweep->after_call)
        sweep->facts = pending->facts;
    else
        facts_join(&sweep->facts, &pending->facts);
}

static void step(struct sweep *sweep, const struct us_code *code, const struct us_insn *insn)
{
    struct facts after = sweep->facts;
    facts_apply(&after, sweep->binary.bare.arch, insn);
    if (insn->flow == US_FLOW_JUMP && insn->target_reg == US_REG_NONE &&
        insn->target > code->address)
        take_branch(sweep, insn->target, &after);
    if (insn->flow == US_FLOW_CALL) {
        struct us_site site = {code->address + insn->length, false,
                               code->compact ? US_ISA_COMPACT : US_ISA_PRIMARY};
        struct facts during_call = after;
        judge(sweep, site, &during_call);
    }
    if (insn->flow == US_FLOW_JUMP || insn->flow == US_FLOW_RETURN || insn->flow == US_FLOW_TRAP)
        after.reached = false;
    if (insn->condition == US_ALWAYS)
        sweep->facts = after;
    else
        facts_join(&sweep->facts, &after);
    sweep->after_call = insn->flow == US_FLOW_CALL || (sweep->after_call && !insn->effect_count &&
                                                       !insn->clobbers && !insn->flow);
}

static void sweep_range(struct sweep *sweep, struct code_range range)
{
    const struct us_segment *segment = us_module_segment(&sweep->binary.bare, range.start);
    if (!segment || !segment->executable || range.end - segment->address > segment->bytes.size)
        return;
    struct us_code code = {
        sweep->binary.bare.arch,      segment->bytes, 0, range.start, range.compact, 0,
        sweep->binary.bare.extensions};
    sweep->facts.reached = false;
    while (code.address < range.end) {
        struct us_insn insn;
        code.offset = (size_t)(code.address - segment->address);
        if (!us_decode(&code, &insn)) {
            sweep->facts.reached = false;
            code.address += sweep->binary.bare.arch->decoder->alignment;
            continue;
        }
        arrive(sweep, code.address);
        struct us_site site = {code.address, true, US_ISA_UNKNOWN};
        /* Filler is never run, and its table row is an accident. */
        bool filler = insn.padding && (!sweep->facts.reached || sweep->after_call);
        if (!filler && judge(sweep, site, &sweep->facts))
            step(sweep, &code, &insn);
        else if (!filler)
            sweep->facts.reached = false;
        code.address += insn.length;
        code.state = insn.next_state;
    }
}

int main(int argc, char **argv)
{
    static struct sweep sweep = {.every = 1};
    bool with_symbols = false;
    for (int option; (option = getopt(argc, argv, "se:l:")) != -1;) {
        if (option == 's')
            with_symbols = true;
        else if (option == 'l')
            sweep.listed = optarg;
        else
            sweep.every = option == 'e' ? strtoul(optarg, NULL, 10) : 0;
    }
    if (optind != argc - 1 || sweep.every == 0) {
        fputs(usage, stderr);
        return 2;
    }
    if (!binary_open(&sweep.binary, argv[optind], with_symbols)) {
        fprintf(stderr, "%s: not an ELF file of a known CPU (ARM needs symbols)\n", argv[optind]);
        return 1;
    }
    for (size_t i = 0; i < sweep.binary.ranges.count; i++)
        sweep_range(&sweep, sweep.binary.ranges.items[i]);
    for (unsigned verdict = 0; verdict < VERDICT_COUNT; verdict++)
        printf("%s\"%s\": %lu", verdict ? ", " : "{", verdict_names[verdict],
               sweep.counts[verdict]);
    puts("}");
    binary_close(&sweep.binary);
    return 0;
}
