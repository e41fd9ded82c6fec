#include "unwind/code/machine.h"

static const struct us_value unknown = {.kind = US_VALUE_UNKNOWN};

static bool fits_slot(int64_t offset)
{
    return offset > INT32_MIN && offset < INT32_MAX;
}

static int64_t wrap(const struct us_arch *arch, uint64_t number)
{
    return us_sign_extend(number, arch->word_size * 8U);
}

struct us_value us_value_add(const struct us_arch *arch, struct us_value value, int64_t addend)
{
    if (addend == 0)
        return value;
    if (value.kind < US_VALUE_CONSTANT || value.kind == US_VALUE_LOADED_TWICE)
        return unknown;
    value.offset = wrap(arch, (uint64_t)value.offset + (uint64_t)addend);
    return value;
}

bool us_module_read(const struct us_module *module, uint64_t address, int size, int64_t *value)
{
    const struct us_segment *segment = us_module_segment(module, address);
    if (!segment)
        return false;
    struct us_cursor cursor = us_cursor_over(segment->bytes, module->arch->big_endian);
    unsigned bytes = (unsigned)(size < 0 ? -size : size);
    us_cursor_seek(&cursor, address - segment->address);
    uint64_t number = us_read_sized(&cursor, bytes);
    if (cursor.failed)
        return false;
    *value = size < 0 ? us_sign_extend(number, bytes * 8) : (int64_t)number;
    return true;
}

void us_machine_start(struct us_machine *machine)
{
    memset(machine, 0, offsetof(struct us_machine, slots));
    for (unsigned reg = 0; reg < US_REG_COUNT; reg++)
        machine->regs[reg] = (struct us_value){.kind = US_VALUE_REG, .reg = (uint8_t)reg};
    machine->forgotten_low = INT32_MAX;
    machine->forgotten_high = INT32_MIN;
}

static struct us_value get(const struct us_machine *machine, unsigned reg)
{
    return reg <= US_REG_TEMP ? machine->regs[reg] : us_value_constant(0);
}

/* A stack pointer that we lose track of gets a new name, so that what is pushed on it can still be
 * popped. */
static void set(struct us_machine *machine, const struct us_arch *arch, unsigned reg,
                struct us_value value)
{
    if (reg == arch->sp && value.kind != US_VALUE_REG && value.kind != US_VALUE_LOADED) {
        value = unknown;
        if (machine->moved_stacks < US_FIRST_MOVED_STACK) {
            value.kind = US_VALUE_REG;
            value.reg = (uint8_t)(US_FIRST_MOVED_STACK + machine->moved_stacks++);
        }
    }
    if (reg <= US_REG_TEMP)
        machine->regs[reg] = value;
}

/* After an epilogue, a tail callee's stack may be told in terms of the frame pointer. */
static bool is_on_stack(const struct us_machine *machine, const struct us_arch *arch,
                        struct us_value address)
{
    return address.kind == US_VALUE_REG && fits_slot(address.offset) &&
           (address.reg == arch->sp || address.reg >= US_FIRST_MOVED_STACK ||
            us_value_is_from(machine->regs[arch->sp], address.reg));
}

/* A prologue may go on by way of the frame pointer that it has set. */
static bool may_be_in_frame(const struct us_arch *arch, struct us_value address)
{
    return arch->caller_save_area && us_value_is_from(address, arch->fp) &&
           fits_slot(address.offset);
}

/* The slot's index, or the slot count. */
static unsigned find_slot(const struct us_machine *machine, struct us_value address)
{
    unsigned i = 0;
    while (i < machine->slot_count &&
           (machine->slots[i].offset != address.offset || machine->slots[i].base != address.reg))
        i++;
    return i;
}

static void store(struct us_machine *machine, const struct us_arch *arch, struct us_value address,
                  struct us_value value)
{
    if (!is_on_stack(machine, arch, address)) {
        /* The link register may have been copied earlier, for its slot in the caller's frame. */
        bool may_be_link = arch->caller_save_area && address.kind == US_VALUE_REG &&
                           address.offset > 0 && address.offset <= 2 * arch->word_size &&
                           us_value_is_initial(value, value.reg);
        machine->saved_elsewhere |= may_be_link || us_value_is_initial(value, arch->lr) ||
                                    us_value_is_initial(value, arch->fp);
        if (!may_be_in_frame(arch, address) || (!us_value_is_initial(value, value.reg) &&
                                                find_slot(machine, address) == machine->slot_count))
            return;
    }
    machine->saved_stale |= value.kind == US_VALUE_STALE;
    int32_t offset = (int32_t)address.offset;
    unsigned index = find_slot(machine, address);
    if (index < US_MAX_SLOTS) {
        machine->slots[index] = (struct us_slot){address.reg, offset, value};
        if (index == machine->slot_count)
            machine->slot_count++;
        return;
    }
    if (offset < machine->forgotten_low)
        machine->forgotten_low = offset;
    if (offset > machine->forgotten_high)
        machine->forgotten_high = offset;
}

struct us_value us_machine_load_word(const struct us_machine *machine,
                                     const struct us_module *module, struct us_value address)
{
    if (is_on_stack(machine, module->arch, address) || may_be_in_frame(module->arch, address)) {
        unsigned index = find_slot(machine, address);
        if (index < machine->slot_count)
            return machine->slots[index].value;
        if (address.offset >= machine->forgotten_low && address.offset <= machine->forgotten_high)
            return unknown;
    }
    if (!fits_slot(address.offset))
        return unknown;
    if (address.kind == US_VALUE_REG)
        return (struct us_value){
            .kind = US_VALUE_LOADED, .reg = address.reg, .slot = (int32_t)address.offset};
    if (address.kind != US_VALUE_LOADED)
        return (struct us_value){.kind = US_VALUE_FETCHED};
    address.kind = US_VALUE_LOADED_TWICE;
    return address;
}

/* Only what lies among the code is sure to be the same at run time. */
static struct us_value load_literal(const struct us_module *module, uint64_t address, int size)
{
    const struct us_segment *segment = us_module_segment(module, address);
    int64_t number;
    if (!segment || !segment->executable || !us_module_read(module, address, size, &number))
        return (struct us_value){.kind = US_VALUE_GLOBAL};
    return us_value_constant((uint64_t)wrap(module->arch, (uint64_t)number));
}

static struct us_value load(const struct us_machine *machine, const struct us_module *module,
                            struct us_value address, int size)
{
    if (address.kind == US_VALUE_CONSTANT)
        return load_literal(module, us_value_address(module->arch, address.offset), size);
    if (address.kind == US_VALUE_IN_TABLE && fits_slot(address.offset))
        return (struct us_value){
            .kind = US_VALUE_ENTRY, .entry_size = (int8_t)size, .slot = (int32_t)address.offset};
    if (size != module->arch->word_size && -size != module->arch->word_size)
        return unknown;
    return us_machine_load_word(machine, module, address);
}

static struct us_value in_table(struct us_value base)
{
    if (base.kind != US_VALUE_CONSTANT)
        return unknown;
    base.kind = US_VALUE_IN_TABLE;
    return base;
}

/* A scaled index counts as unknown even when it is constant on this path, which may have come the
 * wrong way through the range check. */
static struct us_value sum(const struct us_arch *arch, struct us_value base, struct us_value index,
                           unsigned shift)
{
    if (base.kind == US_VALUE_CONSTANT && index.kind == US_VALUE_ENTRY) {
        index.shift = (uint8_t)((index.shift + shift) & 63);
        index.offset = (int64_t)((uint64_t)index.offset << shift);
        return us_value_add(arch, index, base.offset);
    }
    if (base.kind == US_VALUE_CONSTANT && (shift != 0 || index.kind < US_VALUE_CONSTANT))
        return in_table(base);
    if (base.kind == US_VALUE_CONSTANT)
        return us_value_add(arch, index, base.offset);
    if (index.kind != US_VALUE_CONSTANT)
        return unknown;
    if (base.kind < US_VALUE_CONSTANT && shift == 0)
        return in_table(index);
    return us_value_add(arch, base, (int64_t)((uint64_t)index.offset << shift));
}

static struct us_value compute(const struct us_machine *machine, const struct us_module *module,
                               const struct us_effect *effect)
{
    const struct us_arch *arch = module->arch;
    struct us_value base = get(machine, effect->base);
    uint64_t operand = (uint64_t)effect->value;
    switch (effect->op) {
    case US_OP_ADD:
        return us_value_add(arch, base, effect->value);
    case US_OP_ADD_REG:
        return sum(arch, base, get(machine, effect->index), operand & 63);
    case US_OP_SUB_REG: {
        struct us_value index = get(machine, effect->index);
        if (index.kind != US_VALUE_CONSTANT)
            return unknown;
        return us_value_add(arch, base, (int64_t)(0 - ((uint64_t)index.offset << (operand & 63))));
    }
    case US_OP_AND:
        base.offset &= effect->value;
        return base.kind == US_VALUE_CONSTANT ? base : unknown;
    case US_OP_OR:
        /* On the way to a table jump, this sets the Thumb bit. */
        base.offset = wrap(arch, (uint64_t)base.offset | operand);
        return base.kind == US_VALUE_CONSTANT || (base.kind >= US_VALUE_IN_TABLE && operand == 1)
                   ? base
                   : unknown;
    case US_OP_LOAD:
        return load(machine, module, us_value_add(arch, base, effect->value), effect->size);
    case US_OP_LOAD_SIGNED:
        return load(machine, module, us_value_add(arch, base, effect->value), -effect->size);
    case US_OP_INDEX:
        return in_table(us_value_add(arch, base, effect->value));
    default:
        return unknown;
    }
}

static bool writes_register(const struct us_effect *effect)
{
    return effect->op != US_OP_STORE && effect->op != US_OP_SIGN && effect->op != US_OP_LIMIT;
}

static bool may_read_table(const struct us_effect *effect, struct us_value value)
{
    return (effect->op == US_OP_LOAD || effect->op == US_OP_LOAD_SIGNED) &&
           (value.kind == US_VALUE_ENTRY || effect->size < 4);
}

void us_machine_run(struct us_machine *machine, const struct us_module *module,
                    const struct us_insn *insn)
{
    const struct us_arch *arch = module->arch;
    machine->regs[US_REG_TEMP] = unknown;
    uint8_t moved_stacks = machine->moved_stacks;
    struct us_value stored_through_temp = unknown;
    for (unsigned i = 0; i < insn->effect_count; i++) {
        const struct us_effect *effect = &insn->effects[i];
        if (effect->op == US_OP_STORE && effect->base == US_REG_TEMP && !effect->value &&
            effect->size == arch->word_size && effect->reg < US_REG_COUNT)
            stored_through_temp = machine->regs[effect->reg];
        if (writes_register(effect)) {
            struct us_value value = compute(machine, module, effect);
            if (may_read_table(effect, value) && machine->table_loads < UINT8_MAX)
                machine->table_loads++;
            set(machine, arch, effect->reg, value);
        } else if (effect->op == US_OP_SIGN)
            machine->signs_return = true;
        else if (effect->op == US_OP_STORE && effect->size == arch->word_size)
            store(machine, arch, us_value_add(arch, get(machine, effect->base), effect->value),
                  effect->reg <= US_REG_TEMP ? machine->regs[effect->reg] : unknown);
    }
    /* A store that moves SP by an unknown amount lands on the stack that this gives a name. */
    if (machine->moved_stacks != moved_stacks && stored_through_temp.kind != US_VALUE_UNKNOWN)
        store(machine, arch, machine->regs[arch->sp], stored_through_temp);
    us_machine_forget(machine, arch, insn->clobbers);
}

void us_machine_forget(struct us_machine *machine, const struct us_arch *arch, uint64_t registers)
{
    for (; registers; registers &= registers - 1)
        set(machine, arch, (unsigned)__builtin_ctzll(registers), unknown);
}

void us_machine_return_from_call(struct us_machine *machine, const struct us_arch *arch)
{
    for (unsigned reg = 0; reg < US_REG_COUNT; reg++)
        if (reg != arch->sp && !(arch->callee_saved >> reg & 1))
            machine->regs[reg] = unknown;
    if (arch->lr != US_REG_NONE)
        machine->regs[arch->lr] = (struct us_value){.kind = US_VALUE_STALE};
}

void us_machine_link(struct us_machine *machine, const struct us_arch *arch, unsigned link,
                     uint64_t return_address)
{
    struct us_value value = us_value_constant((uint64_t)wrap(arch, return_address));
    if (link != US_REG_NONE) {
        set(machine, arch, link, value);
        return;
    }
    machine->regs[arch->sp] = us_value_add(arch, machine->regs[arch->sp], -arch->word_size);
    store(machine, arch, machine->regs[arch->sp], value);
}

bool us_machine_has_stored(const struct us_machine *machine, unsigned reg)
{
    for (unsigned i = 0; i < machine->slot_count; i++)
        if (us_value_is_initial(machine->slots[i].value, reg))
            return true;
    return false;
}

uint64_t us_insn_writes(const struct us_insn *insn)
{
    uint64_t registers = insn->clobbers;
    for (unsigned i = 0; i < insn->effect_count; i++)
        if (writes_register(&insn->effects[i]) && insn->effects[i].reg <= US_REG_TEMP)
            registers |= UINT64_C(1) << insn->effects[i].reg;
    return registers;
}
