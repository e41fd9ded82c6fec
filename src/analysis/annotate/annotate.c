#include "analysis/annotate/annotate.h"

#include "object/details.h"
#include "object/symbols/stubs.h"
#include "profile/identity.h"

#include <inttypes.h>

struct annotator {
    struct us_annotation *annotation;
    const struct us_tally *tally;
    struct us_names_options naming;
    bool by_row;

    struct us_strings texts;
    struct us_map subjects;     /* by the numbers of a name and a binary in `texts` */
    struct us_map known_labels; /* whether each is a subject's */
    struct us_map inlined;      /* the subject's inlined copies, by symbol and definition */
    struct us_map piece_numbers;
    uint32_t *pieces_of, *instructions_of; /* by location; US_NONE outside the subject */
    struct us_map label_numbers;
    US_VEC(const struct us_label *) labels;
    struct us_diagnostics diagnostics;
    const struct us_symtab *symtab; /* of the binary whose relocations `stubs` reads */
    struct us_stubs *stubs;
};

static uint32_t *subject_flag(struct annotator *annotator, const char *name, size_t length,
                              const char *binary)
{
    uint32_t first = us_strings_number(&annotator->texts, name, length);
    uint32_t second = us_strings_number(&annotator->texts, binary, strlen(binary));
    return first == US_NONE || second == US_NONE ? NULL
                                                 : us_map_at(&annotator->subjects, first, second);
}

static bool note_subjects(struct annotator *annotator, const struct us_calltree *tree,
                          const bool *chosen)
{
    for (size_t i = 0; i < tree->functions.count; i++) {
        if (!chosen[i])
            continue;
        const struct us_call_function *function = &tree->functions.items[i];
        const char *name = us_calltree_text(tree, function->name);
        /* The code of "read [pipe]" is that of the call that waited. */
        const char *kind = function->wait ? strrchr(name, '[') : NULL;
        size_t length = kind && kind > name ? (size_t)(kind - name) - 1 : strlen(name);
        uint32_t *flag =
            subject_flag(annotator, name, length, us_calltree_text(tree, function->binary));
        if (!flag)
            return false;
        *flag = true;
    }
    return true;
}

/* Sets `found` to the outermost of the location's lines that is the subject's, or to null. */
static bool find_subject(struct annotator *annotator, const struct us_location *location,
                         const struct us_line **found)
{
    *found = NULL;
    for (uint32_t i = 0; location->binary && i < location->line_count; i++) {
        const struct us_line *line = &location->lines[i];
        uint32_t *known = us_map_at(&annotator->known_labels, (uintptr_t)line->label, 0);
        if (known && *known == US_NONE) {
            const uint32_t *flag = subject_flag(annotator, line->label->text,
                                                strlen(line->label->text), location->binary->name);
            if (!flag)
                return false;
            *known = *flag != US_NONE;
        }
        if (!known)
            return false;
        *found = *known ? line : *found;
    }
    return true;
}

static bool place_location(struct annotator *annotator, size_t number)
{
    struct us_annotation *annotation = annotator->annotation;
    const struct us_location *location = &annotator->tally->locations[number];
    const struct us_line *line, *physical = us_location_physical(location);
    annotator->pieces_of[number] = annotator->instructions_of[number] = US_NONE;
    if (!find_subject(annotator, location, &line))
        return false;
    if (!line)
        return true;
    uint64_t start = location->has_start ? us_location_start(location) : 0;
    uint32_t *piece =
        us_map_at(&annotator->piece_numbers, (uintptr_t)location->binary->object, start);
    if (piece && *piece == US_NONE &&
        us_vec_push(&annotation->pieces, (struct us_piece){location, physical->label->text,
                                                           line != physical, .start = start}))
        *piece = (uint32_t)annotation->pieces.count - 1;
    if (!piece || *piece == US_NONE)
        return false;
    annotator->pieces_of[number] = *piece;
    uint64_t *least_size = &annotation->pieces.items[*piece].least_size;
    *least_size = location->symbol_offset < *least_size ? *least_size : location->symbol_offset + 1;
    uint32_t *flag = us_map_at(&annotator->inlined, (uintptr_t)line->mangled, line->definition);
    if (flag)
        *flag = true;
    return flag;
}

static bool refuse(const struct us_piece *piece, struct us_error *error)
{
    const struct us_binary *binary = piece->location->binary;
    enum us_object_kind kind = binary->object ? us_object_key(binary->object)->kind : US_OBJECT_JIT;
    const char *reason = piece->location->interpreted
                             ? "has no instructions of its own: see its lines with report --source"
                         : kind == US_OBJECT_JIT
                             ? "was generated, and no file holds its instructions"
                         : kind == US_OBJECT_KERNEL_MODULE
                             ? "is in a kernel module, whose file does not hold the code as it ran"
                         : kind == US_OBJECT_KERNEL ? "is in the kernel: give --vmlinux"
                         : !binary->has_names || piece->location->has_start
                             ? "is in a file that is not here: give --symfs or --buildid-dir"
                             : "has no known bounds: install the debug file of its binary";
    return us_fail(error, US_ERROR_FORMAT, "cannot annotate %.300s, of %.300s: it %s", piece->name,
                   binary->name, reason);
}

static bool read_piece(struct annotator *annotator, struct us_piece *piece, struct us_error *error)
{
    struct us_annotation *annotation = annotator->annotation;
    const struct us_location *location = piece->location;
    struct us_code_address start = {piece->start, location->code.version};
    struct us_bytes code;
    const struct us_arch *arch;
    if (location->interpreted || !location->has_start ||
        !us_object_code(location->binary->object, start, &code, &arch))
        return refuse(piece, error);
    struct us_function function;
    /* One entry of an unwind table covers all the stubs. */
    if (!us_object_function(location->binary->object, start, &function) ||
        function.start != piece->start)
        function = (struct us_function){.start = piece->start};
    piece->first = annotation->instructions.count;
    const struct us_module *module = us_object_module(location->binary->object);
    bool read =
        us_read_instructions(&annotation->instructions, arch, module ? module->extensions : 0, code,
                             function, piece->least_size, &annotation->namer.arena, error);
    piece->end = annotation->instructions.count;
    return read;
}

/* A label for a frame that may have no sample. Null when memory runs out. */
static const struct us_label *label_of(struct annotator *annotator,
                                       const struct us_location *location,
                                       const struct us_line *line)
{
    bool is_physical = line == us_location_physical(location);
    uint32_t *number =
        us_map_at(&annotator->label_numbers,
                  us_hash_pair((uintptr_t)line->mangled, (uintptr_t)location->binary),
                  is_physical && location->has_start ? us_location_start(location) : 0);
    if (!number || *number != US_NONE)
        return number ? annotator->labels.items[*number] : NULL;
    struct us_arena *arena = &annotator->annotation->namer.arena;
    struct us_label *label = us_arena_alloc(arena, sizeof *label);
    struct us_identity identity;
    struct us_identity_options options = {.demangle = annotator->naming.demangle};
    if (!label || !us_identify(&identity, location, line, options, arena) ||
        !us_vec_push(&annotator->labels, label))
        return NULL;
    const char *name = identity.exact_name ? identity.exact_name : identity.name;
    *label = (struct us_label){name, name, identity.aliases ? identity.aliases : ""};
    *number = (uint32_t)annotator->labels.count - 1;
    return label;
}

static bool name_address(struct annotator *annotator, const struct us_names_options *naming,
                         struct us_location *location)
{
    struct us_description description;
    us_describe(naming, location, &description);
    if (!us_name(&annotator->annotation->namer, naming, &description, location))
        return false;
    for (uint32_t i = 0; i < location->line_count; i++)
        if (!(location->lines[i].label = label_of(annotator, location, &location->lines[i])))
            return false;
    return true;
}

/* For a call through the global offset table. As us_stubs_slot(). */
static const char *read_slot(struct annotator *annotator, struct us_object *object, uint64_t slot,
                             uint64_t *target)
{
    const struct us_symtab *symtab = us_object_symbols(object);
    if (symtab && symtab != annotator->symtab) {
        us_stubs_free(annotator->stubs);
        annotator->stubs =
            us_stubs_load(symtab->binary, symtab->arch, symtab, &annotator->diagnostics);
        annotator->symtab = symtab;
    }
    /* A pointer that the program can change may lead anywhere by now. */
    const struct us_elf_section *table = symtab ? us_elf_section(symtab->binary, ".got") : NULL;
    return table && annotator->stubs && slot - table->address < table->size
               ? us_stubs_slot(annotator->stubs, slot, target)
               : NULL;
}

static bool name_target(struct annotator *annotator, const struct us_piece *piece,
                        struct us_instruction *instruction)
{
    struct us_arena *arena = &annotator->annotation->namer.arena;
    struct us_object *object = piece->location->binary->object;
    struct us_location target = {piece->location->binary, .code.address = instruction->target};
    const char *symbol = instruction->slot
                             ? read_slot(annotator, object, instruction->slot, &target.code.address)
                             : NULL;
    if (symbol)
        return (instruction->target_name =
                    annotator->naming.demangle ? us_demangle_in(object, arena, symbol) : symbol);
    if (!target.code.address ||
        (instruction->transfer == US_JUMP &&
         us_instruction_at(annotator->annotation, piece, target.code.address) != US_NONE))
        return true;
    struct us_names_options naming = {.demangle = annotator->naming.demangle, .bounds = true};
    if (!name_address(annotator, &naming, &target))
        return false;
    const char *name = target.lines->label->text;
    if (!target.has_start)
        return true;
    instruction->target_name =
        target.symbol_offset ? us_arena_format(arena, "%s+0x%" PRIx64, name, target.symbol_offset)
                             : name;
    return instruction->target_name;
}

static bool describe_piece(struct annotator *annotator, const struct us_piece *piece)
{
    for (size_t i = piece->first; i < piece->end; i++) {
        struct us_instruction *instruction = &annotator->annotation->instructions.items[i];
        struct us_location location = {piece->location->binary,
                                       .code.address = instruction->address};
        if (!name_address(annotator, &annotator->naming, &location))
            return false;
        instruction->lines = location.lines;
        instruction->line_count = location.line_count;
        bool shown = !piece->is_host || instruction->costs.total.samples;
        for (const struct us_line *line = location.lines;
             !shown && line <= us_location_physical(&location); line++)
            shown = us_map_get(&annotator->inlined, (uintptr_t)line->mangled, line->definition) !=
                    US_NONE;
        instruction->row = shown ? 0 : US_NONE;
        if (shown && instruction->transfer && !name_target(annotator, piece, instruction))
            return false;
    }
    return true;
}

/* A stack counts once towards a total, however often it passes there. `stamp` says which did. */
static void charge(struct us_cost *total, uint32_t *stamp, uint32_t row, struct us_cost cost)
{
    if (*stamp != row)
        us_cost_add(total, cost);
    *stamp = row;
}

/* Charges the frame `at` of the stack of row `index`. The stamps are the pieces', and then the
 * instructions'. */
static bool charge_frame(struct annotator *annotator, uint32_t index, uint32_t at, uint32_t *stamps)
{
    const struct us_tally *tally = annotator->tally;
    struct us_annotation *annotation = annotator->annotation;
    const struct us_row *row = &tally->rows.items[index];
    struct us_cost cost = {row->samples, row->weight};
    uint32_t location = tally->nodes.items[at].location, piece = annotator->pieces_of[location];
    charge(&annotation->pieces.items[piece].cost, &stamps[piece], index + 1, cost);
    struct us_charge made = {index, US_NONE, at == row->node};
    /* An inferred frame may have been at any of several calls. */
    if (!tally->locations[location].stands_in) {
        uint32_t number = annotator->instructions_of[location];
        made.instruction =
            number - (!made.is_self && annotation->instructions.items[number].is_call_slot);
        uint32_t *stamp = &stamps[annotation->pieces.count + made.instruction];
        if (*stamp == index + 1)
            return true;
        struct us_costs *costs = &annotation->instructions.items[made.instruction].costs;
        charge(&costs->total, stamp, index + 1, cost);
        if (made.is_self) {
            us_cost_add(&costs->self, cost);
            us_cost_add(&annotation->costs.self, cost);
        }
    }
    return !annotator->by_row || us_vec_push(&annotation->charges, made);
}

static bool charge_rows(struct annotator *annotator, uint32_t *nearest, uint32_t *stamps)
{
    const struct us_tally *tally = annotator->tally;
    const struct us_node *nodes = tally->nodes.items;
    for (uint32_t i = 0; i < tally->nodes.count; i++)
        nearest[i] = annotator->instructions_of[nodes[i].location] != US_NONE ? i
                     : nodes[i].parent == US_NONE                             ? US_NONE
                                                  : nearest[nodes[i].parent];
    for (uint32_t i = 0; i < tally->rows.count; i++) {
        const struct us_row *row = &tally->rows.items[i];
        if ((row->event != tally->event && !annotator->by_row) || row->node == US_NONE ||
            nearest[row->node] == US_NONE)
            continue;
        us_cost_add(&annotator->annotation->costs.total,
                    (struct us_cost){row->samples, row->weight});
        for (uint32_t at = nearest[row->node]; at != US_NONE;
             at = nodes[at].parent == US_NONE ? US_NONE : nearest[nodes[at].parent])
            if (!charge_frame(annotator, i, at, stamps))
                return false;
    }
    return true;
}

static bool add_costs(struct annotator *annotator)
{
    const struct us_tally *tally = annotator->tally;
    struct us_annotation *annotation = annotator->annotation;
    for (size_t i = 0; i < tally->location_count; i++)
        if (annotator->pieces_of[i] != US_NONE)
            annotator->instructions_of[i] =
                us_instruction_at(annotation, &annotation->pieces.items[annotator->pieces_of[i]],
                                  tally->locations[i].code.address);
    uint32_t *nearest = calloc(tally->nodes.count + 1, sizeof *nearest);
    uint32_t *stamps =
        calloc(annotation->pieces.count + annotation->instructions.count + 1, sizeof *stamps);
    bool has_memory = nearest && stamps && charge_rows(annotator, nearest, stamps);
    free(nearest);
    free(stamps);
    return has_memory;
}

static int heaviest_first(const void *left_pointer, const void *right_pointer)
{
    const struct us_piece *left = left_pointer, *right = right_pointer;
    if (left->cost.weight != right->cost.weight)
        return left->cost.weight > right->cost.weight ? -1 : 1;
    int order = strcmp(left->location->binary->name, right->location->binary->name);
    return order ? order : (left->start > right->start) - (left->start < right->start);
}

static bool annotate(struct annotator *annotator, struct us_error *error)
{
    struct us_annotation *annotation = annotator->annotation;
    for (size_t i = 0; i < annotator->tally->location_count; i++)
        if (!place_location(annotator, i))
            return us_fail_memory(error);
    if (!annotation->pieces.count)
        return us_fail(error, US_ERROR_FORMAT, "that frame stands for no code to annotate");
    for (size_t i = 0; i < annotation->pieces.count; i++)
        if (!read_piece(annotator, &annotation->pieces.items[i], error))
            return false;
    if (!add_costs(annotator))
        return us_fail_memory(error);
    qsort(annotation->pieces.items, annotation->pieces.count, sizeof *annotation->pieces.items,
          heaviest_first);
    /* The others have samples of another event only. */
    for (size_t i = 0; i < annotation->pieces.count && annotation->pieces.items[i].cost.samples;
         i++)
        if (!describe_piece(annotator, &annotation->pieces.items[i]))
            return us_fail_memory(error);
    return true;
}

bool us_annotate(struct us_annotation *annotation, const struct us_tally *tally,
                 const struct us_calltree *tree, const bool *chosen,
                 const struct us_annotation_options *options, struct us_error *error)
{
    *annotation = (struct us_annotation){0};
    struct annotator annotator = {
        .annotation = annotation,
        .tally = tally,
        .naming = us_names_wanted(tally->pipeline, true),
        .by_row = options->by_row,
        .pieces_of = calloc(tally->location_count + 1, sizeof *annotator.pieces_of),
        .instructions_of = calloc(tally->location_count + 1, sizeof *annotator.instructions_of)};
    bool done;
    if (annotator.pieces_of && annotator.instructions_of && note_subjects(&annotator, tree, chosen))
        done = annotate(&annotator, error) &&
               (us_annotation_lay_out(annotation, tally, options) || us_fail_memory(error));
    else
        done = us_fail_memory(error);
    us_stubs_free(annotator.stubs);
    us_strings_free(&annotator.texts);
    us_map_free(&annotator.subjects);
    us_map_free(&annotator.known_labels);
    us_map_free(&annotator.inlined);
    us_map_free(&annotator.piece_numbers);
    us_map_free(&annotator.label_numbers);
    us_vec_free(&annotator.labels);
    free(annotator.pieces_of);
    free(annotator.instructions_of);
    return done;
}
