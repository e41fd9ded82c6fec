/* Runs a DWARF call-frame program up to an address, and makes a rule of the row there. */
#include "unwind/tables/fde.h"

enum {
    CFA_NOP = 0x00,
    CFA_SET_LOC = 0x01,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_SET_RA_STATE = 0x2b,
    CFA_NEGATE_RA_STATE_WITH_PC = 0x2c,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,
    CFA_GNU_NEGATIVE_OFFSET_EXTENDED = 0x2f,
    /* These three hold an operand in their low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

enum { MAX_REMEMBERED = 16 };

/* A row of the table, but for the places of registers. */
struct row {
    struct us_place cfa, pc;
    bool signed_return, outermost;
    bool cfa_register_restored; /* as GCC leaves it on LoongArch, for the rest of an epilogue */
    /* Kept apart from `cfa`: assembly returns from an expression by naming only one of them. */
    uint8_t cfa_register;
    int32_t cfa_offset;
    int32_t deepest; /* the largest offset of the CFA from SP so far */
};

/* A state to go back to. Large functions remember theirs at each of hundreds of epilogues, so a
 * register's place is copied only when it is about to change. */
struct snapshot {
    struct row row;
    uint64_t changed;
    struct us_place regs[US_REG_COUNT];
};

struct machine {
    const struct us_arch *arch;
    const struct us_fde *fde;
    struct us_cursor program;
    uint64_t location;
    uint64_t row_start; /* the highest location that is not past the address */
    uint8_t return_slot;
    bool saw_epilogue, saw_return_above_cfa;
    struct row row;
    struct us_place regs[US_REG_COUNT];
    /* The first is the state that the CIE left; there is none while that runs. */
    size_t snapshot_count;
    struct snapshot snapshots[1 + MAX_REMEMBERED];
};

static int32_t narrow(struct machine *machine, uint64_t value)
{
    int64_t wide = us_sign_extend(value, machine->arch->word_size * 8U);
    if (wide >= INT32_MIN && wide <= INT32_MAX)
        return (int32_t)wide;
    us_cursor_fail(&machine->program);
    return 0;
}

static int32_t factored(struct machine *machine, uint64_t value)
{
    return narrow(machine, value * (uint64_t)machine->fde->cie.data_alignment);
}

static uint64_t unsigned_operand(struct machine *machine)
{
    struct us_cursor *program = &machine->program;
    if (us_cursor_left(program) && program->data[program->offset] < 0x80)
        return us_read_u8(program);
    return us_read_uleb(program);
}

static uint64_t signed_operand(struct machine *machine)
{
    return (uint64_t)us_read_sleb(&machine->program);
}

static struct us_place from_cfa(struct machine *machine, enum us_place_kind kind, uint64_t offset)
{
    return (struct us_place){.kind = (uint8_t)kind, .offset = factored(machine, offset)};
}

static struct us_place in_register(uint8_t slot, int32_t offset)
{
    if (slot == US_REG_NONE)
        return (struct us_place){.kind = US_PLACE_UNKNOWN};
    return (struct us_place){.kind = US_PLACE_REG, .reg = slot, .offset = offset};
}

static struct us_place read_expression(struct machine *machine, enum us_place_kind kind)
{
    struct us_bytes bytes = us_read_bytes(&machine->program, unsigned_operand(machine));
    return (struct us_place){
        .kind = (uint8_t)kind, .offset = narrow(machine, bytes.size), .expression = bytes.data};
}

static bool is_return_column(const struct machine *machine, uint64_t column, uint8_t slot)
{
    return column == machine->fde->cie.return_column ||
           (slot != US_REG_NONE && slot == machine->return_slot);
}

static void set_register(struct machine *machine, uint8_t slot, struct us_place place)
{
    for (size_t i = 0; i < machine->snapshot_count; i++) {
        struct snapshot *snapshot = &machine->snapshots[i];
        if (!(snapshot->changed >> slot & 1))
            snapshot->regs[slot] = machine->regs[slot];
        snapshot->changed |= UINT64_C(1) << slot;
    }
    machine->regs[slot] = place;
}

static void set_place(struct machine *machine, uint64_t column, struct us_place place,
                      bool undefined)
{
    uint8_t slot = machine->arch->dwarf_register(column);
    if (slot != US_REG_NONE)
        set_register(machine, slot, place);
    if (is_return_column(machine, column, slot)) {
        machine->row.pc = place;
        machine->row.outermost = undefined;
        machine->saw_return_above_cfa |= place.kind == US_PLACE_AT_CFA && place.offset >= 0;
    }
}

static void restore_place(struct machine *machine, uint64_t column)
{
    const struct snapshot *initial = machine->snapshots;
    uint8_t slot = machine->arch->dwarf_register(column);
    machine->saw_epilogue = true;
    machine->row.cfa_register_restored |=
        slot == machine->row.cfa_register && slot != machine->arch->sp;
    if (!machine->snapshot_count)
        set_place(machine, column, (struct us_place){0}, false);
    else if (is_return_column(machine, column, slot))
        set_place(machine, column, initial->row.pc, initial->row.outermost);
    else if (slot != US_REG_NONE && initial->changed >> slot & 1)
        set_register(machine, slot, initial->regs[slot]);
}

static void take_snapshot(struct machine *machine)
{
    struct snapshot *snapshot = &machine->snapshots[machine->snapshot_count++];
    snapshot->row = machine->row;
    snapshot->changed = 0;
}

static void return_to_snapshot(struct machine *machine)
{
    const struct snapshot *snapshot = &machine->snapshots[--machine->snapshot_count];
    machine->row = snapshot->row;
    for (uint64_t left = snapshot->changed; left; left &= left - 1)
        machine->regs[__builtin_ctzll(left)] = snapshot->regs[__builtin_ctzll(left)];
}

static inline void set_cfa(struct machine *machine, uint8_t slot, int32_t offset)
{
    struct row *row = &machine->row;
    if (slot == machine->arch->sp) {
        machine->saw_epilogue |= offset < row->deepest;
        if (offset > row->deepest)
            row->deepest = offset;
    } else if (machine->snapshot_count) {
        row->deepest = INT32_MAX;
    }
    row->cfa_register_restored &= slot == row->cfa_register;
    row->cfa_register = slot;
    row->cfa_offset = offset;
    row->cfa = in_register(slot, offset);
}

/* An instruction whose first operand is a column, and whose second gives its place. */
static void describe_column(struct machine *machine, unsigned opcode, uint64_t column)
{
    struct us_place place = {0};
    switch (opcode) {
    case CFA_OFFSET_EXTENDED:
        place = from_cfa(machine, US_PLACE_AT_CFA, unsigned_operand(machine));
        break;
    case CFA_OFFSET_EXTENDED_SF:
        place = from_cfa(machine, US_PLACE_AT_CFA, signed_operand(machine));
        break;
    case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
        place = from_cfa(machine, US_PLACE_AT_CFA, -unsigned_operand(machine));
        break;
    case CFA_VAL_OFFSET:
        place = from_cfa(machine, US_PLACE_CFA, unsigned_operand(machine));
        break;
    case CFA_VAL_OFFSET_SF:
        place = from_cfa(machine, US_PLACE_CFA, signed_operand(machine));
        break;
    case CFA_REGISTER:
        place = in_register(machine->arch->dwarf_register(unsigned_operand(machine)), 0);
        break;
    case CFA_EXPRESSION:
        place = read_expression(machine, US_PLACE_AT_EXPRESSION);
        break;
    case CFA_VAL_EXPRESSION:
        place = read_expression(machine, US_PLACE_EXPRESSION);
        break;
    case CFA_UNDEFINED:
        place.kind = US_PLACE_UNKNOWN;
        break;
    case CFA_SAME_VALUE:
        break;
    default:
        us_cursor_fail(&machine->program);
    }
    set_place(machine, column, place, opcode == CFA_UNDEFINED);
}

static void describe_cfa(struct machine *machine, unsigned opcode)
{
    uint8_t slot = machine->row.cfa_register;
    int32_t offset = machine->row.cfa_offset;
    if (opcode != CFA_DEF_CFA_OFFSET && opcode != CFA_DEF_CFA_OFFSET_SF)
        slot = machine->arch->dwarf_register(unsigned_operand(machine));
    if (opcode == CFA_DEF_CFA || opcode == CFA_DEF_CFA_OFFSET)
        offset = narrow(machine, unsigned_operand(machine));
    else if (opcode != CFA_DEF_CFA_REGISTER)
        offset = factored(machine, signed_operand(machine));
    set_cfa(machine, slot, offset);
}

static void advance(struct machine *machine, uint64_t steps)
{
    machine->location += steps * machine->fde->cie.code_alignment;
}

static void execute_extended(struct machine *machine, unsigned opcode)
{
    struct us_cursor *program = &machine->program;
    switch (opcode) {
    case CFA_NOP:
        break;
    case CFA_SET_LOC:
        machine->location = us_fde_read_address(machine->fde, program);
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        advance(machine, us_read_sized(program, 1U << (opcode - CFA_ADVANCE_LOC1)));
        break;
    case CFA_RESTORE_EXTENDED:
        restore_place(machine, unsigned_operand(machine));
        break;
    case CFA_REMEMBER_STATE:
        if (machine->snapshot_count >= 1 && machine->snapshot_count <= MAX_REMEMBERED)
            take_snapshot(machine);
        else
            us_cursor_fail(program);
        break;
    case CFA_RESTORE_STATE:
        if (machine->snapshot_count > 1)
            return_to_snapshot(machine);
        else
            us_cursor_fail(program);
        break;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_OFFSET_SF:
        describe_cfa(machine, opcode);
        break;
    case CFA_DEF_CFA_EXPRESSION:
        machine->row.cfa = read_expression(machine, US_PLACE_EXPRESSION);
        break;
    case CFA_SET_RA_STATE:
        machine->row.signed_return = unsigned_operand(machine) != 0;
        (void)signed_operand(machine); /* where the signing instruction is */
        break;
    case CFA_NEGATE_RA_STATE:
    case CFA_NEGATE_RA_STATE_WITH_PC:
        machine->row.signed_return = !machine->row.signed_return;
        break;
    case CFA_GNU_ARGS_SIZE:
        (void)unsigned_operand(machine);
        break;
    default:
        describe_column(machine, opcode, unsigned_operand(machine));
    }
}

static void execute(struct machine *machine)
{
    unsigned opcode = us_read_u8(&machine->program);
    unsigned operand = opcode & 0x3f;
    switch (opcode - operand) {
    case CFA_ADVANCE_LOC:
        advance(machine, operand);
        break;
    case CFA_OFFSET:
        describe_column(machine, CFA_OFFSET_EXTENDED, operand);
        break;
    case CFA_RESTORE:
        restore_place(machine, operand);
        break;
    default:
        execute_extended(machine, opcode);
    }
}

/* Large functions have thousands of these, for the arguments that they push and for their many
 * epilogues. Stops before any other instruction, or past `address`. */
static void execute_plain(struct machine *machine, uint64_t address)
{
    const uint8_t *bytes = machine->program.data;
    const uint64_t unit = machine->fde->cie.code_alignment;
    size_t at = machine->program.offset;
    uint64_t location = machine->location, row_start = machine->row_start;
    while (location <= address) {
        row_start = location > row_start ? location : row_start;
        if (machine->program.size - at < 2)
            break;
        unsigned opcode = bytes[at], operand = bytes[at + 1];
        if ((opcode & 0xc0) == CFA_ADVANCE_LOC) {
            location += (opcode & 0x3f) * unit;
            at++;
        } else if (opcode == CFA_DEF_CFA_OFFSET && operand < 0x80) {
            set_cfa(machine, machine->row.cfa_register, (int32_t)operand);
            at += 2;
        } else if (opcode == CFA_ADVANCE_LOC1) {
            location += operand * unit;
            at += 2;
        } else {
            break;
        }
    }
    machine->program.offset = at;
    machine->location = location;
    machine->row_start = row_start;
}

static bool run(struct machine *machine, struct us_cursor program, uint64_t address)
{
    machine->program = program;
    machine->location = machine->row_start = machine->fde->start;
    for (;;) {
        execute_plain(machine, address);
        if (!us_cursor_left(&machine->program) || machine->location > address)
            return !machine->program.failed;
        execute(machine);
    }
}

/* Compilers do not say that a popped register is restored, since its slot stays readable for them.
 * For us that slot lies below the dump, and the register holds the same value. A slot that SP has
 * never covered is in the red zone instead, and its register may be in use. */
static void restore_popped(const struct us_arch *arch, const struct row *row, struct us_rule *rule)
{
    if (arch->caller_save_area || rule->cfa.kind != US_PLACE_REG || rule->cfa.reg != arch->sp)
        return;
    for (size_t i = 0; i < US_REG_COUNT; i++) {
        int64_t depth = -(int64_t)rule->regs[i].offset;
        if (rule->regs[i].kind == US_PLACE_AT_CFA && depth > row->cfa_offset &&
            depth <= row->deepest)
            rule->regs[i] = (struct us_place){0};
    }
    if (arch->lr != US_REG_NONE && rule->pc.kind == US_PLACE_AT_CFA &&
        -(int64_t)rule->pc.offset > row->cfa_offset)
        rule->pc = (struct us_place){0};
}

static void finish(const struct machine *machine, struct us_rule *rule)
{
    const struct us_arch *arch = machine->arch;
    const struct us_cie *cie = &machine->fde->cie;
    const struct row *row = &machine->row;
    *rule = (struct us_rule){.via = cie->signal_frame ? US_VIA_SIGNAL : US_VIA_CFI,
                             .signal_frame = cie->signal_frame,
                             .signed_return = row->signed_return,
                             .outermost = row->outermost,
                             .cfa = row->cfa,
                             .pc = row->pc};
    memcpy(rule->regs, machine->regs, sizeof rule->regs);
    restore_popped(arch, row, rule);
    if (rule->pc.kind == US_PLACE_SAME)
        rule->pc = in_register(machine->return_slot, 0);

    /* Where the CFA lies above the caller's SP, SP is saved like any register; but its value is
     * known without its slot, which may be a floating-point register. Go has another distance, and
     * says so. */
    uint8_t sp_kind = rule->regs[arch->sp].kind;
    if (arch->cfa_bias && sp_kind != US_PLACE_CFA &&
        (!cie->signal_frame || sp_kind == US_PLACE_SAME))
        rule->regs[arch->sp] = (struct us_place){.kind = US_PLACE_CFA, .offset = -arch->cfa_bias};
}

static void note_extent(const struct machine *machine, uint64_t address, struct us_rule *rule)
{
    const struct us_fde *fde = machine->fde;
    uint64_t end = fde->start + fde->own_size;
    if (machine->location > address && machine->location < end)
        end = machine->location;
    if (fde->own_size <= UINT32_MAX && machine->row_start <= address && address < end) {
        rule->holds_before = (uint32_t)(address - machine->row_start);
        rule->holds_after = (uint32_t)(end - address);
    }
}

/* The link register may have another number in .debug_frame, as on 32-bit powerpc. */
static uint8_t return_slot(const struct us_arch *arch, const struct us_cie *cie)
{
    uint8_t slot = arch->dwarf_register(cie->return_column);
    bool names_pc = cie->signal_frame || cie->return_column == arch->dwarf_pc;
    return slot == US_REG_NONE && !names_pc ? arch->lr : slot;
}

static enum us_found interpret(const struct us_arch *arch, const struct us_fde *fde,
                               struct us_site site, uint64_t address, struct us_rule *rule)
{
    struct machine machine;
    memset(&machine, 0, offsetof(struct machine, snapshots));
    machine.arch = arch;
    machine.fde = fde;
    machine.return_slot = return_slot(arch, &fde->cie);
    machine.row.cfa_register = US_REG_NONE;
    if (!run(&machine, fde->cie.program, UINT64_MAX))
        return US_MALFORMED;
    take_snapshot(&machine);
    if (!run(&machine, fde->program, address))
        return US_MALFORMED;
    if (machine.row.cfa.kind == US_PLACE_SAME && !machine.row.outermost)
        return US_MALFORMED;
    finish(&machine, rule);
    note_extent(&machine, address, rule);

    /* Tables that are meant for exceptions alone (Clang's, on most CPUs) describe the prologue
     * once it is over, and no epilogue. Those for x86 have always been exact. */
    if (site.exact && arch->lr != US_REG_NONE && !rule->signal_frame) {
        rule->after_epilogue = machine.saw_epilogue && !machine.row.cfa_offset;
        bool is_stale = machine.row.cfa_register_restored;
        while (!machine.saw_epilogue && us_cursor_left(&machine.program))
            execute(&machine);
        rule->doubtful = !machine.saw_epilogue || is_stale;
    }
    /* Hand-written ones forget what a stub has pushed for them. */
    rule->doubtful |= machine.saw_return_above_cfa && !arch->caller_save_area;
    return US_FOUND;
}

enum us_found us_eh_frame_rule(struct us_module *module, struct us_site site, struct us_rule *rule)
{
    struct us_fde fde;
    enum us_found found = us_find_in_eh_frame(module, us_site_row(site), &fde);
    if (found == US_FOUND)
        return interpret(module->arch, &fde, site, us_site_row(site), rule);
    /* No call precedes a signal trampoline, and not every one's FDE starts a byte early. */
    if (!site.exact && us_find_in_eh_frame(module, site.address, &fde) == US_FOUND &&
        fde.cie.signal_frame)
        return interpret(module->arch, &fde, site, site.address, rule);
    return found;
}

enum us_found us_debug_frame_rule(struct us_module *module, struct us_site site,
                                  struct us_rule *rule)
{
    struct us_fde fde;
    enum us_found found = us_find_in_debug_frame(module, us_site_row(site), &fde);
    return found == US_FOUND ? interpret(module->arch, &fde, site, us_site_row(site), rule) : found;
}
