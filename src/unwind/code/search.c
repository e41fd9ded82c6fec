#include "unwind/code/search.h"

enum {
    MAX_HELPER_LENGTH = 24, /* instructions: enough to save every register */
    MAX_PROBE_LOOP = 32,    /* bytes */
    MAX_TABLE_ENTRIES = 1024,
};

/* What became of the current path. */
enum outcome { GOES_ON, ENDED, STOPPED };

static bool locate(struct us_search *search, struct us_position at, struct us_code *code)
{
    const struct us_segment *segment = search->segment;
    if (!segment || at.address - segment->address >= segment->bytes.size)
        search->segment = us_module_segment(search->module, at.address);
    return us_code_in(search->module, search->segment, at, code);
}

static bool fetch(struct us_search *search, struct us_position at, uint8_t state,
                  struct us_insn *insn)
{
    struct us_code code;
    if (search->steps_left == 0 || !locate(search, at, &code))
        return false;
    search->steps_left--;
    code.state = state;
    return us_decode(&code, insn);
}

/* True the first time only. */
static bool visit(struct us_search *search, uint64_t address)
{
    uint32_t key = (uint32_t)address + 1;
    if (search->visited_count >= US_VISITED_SLOTS * 3 / 4)
        return false;
    uint32_t index = (key * 0x9e3779b1U >> 16) % US_VISITED_SLOTS;
    for (; search->visited[index]; index = (index + 1) % US_VISITED_SLOTS)
        if (search->visited[index] == key)
            return false;
    search->visited[index] = key;
    search->visited_count++;
    return true;
}

static void copy_path(struct us_path *to, const struct us_path *from)
{
    memcpy(to, from,
           offsetof(struct us_path, machine.slots) +
               from->machine.slot_count * sizeof(struct us_slot));
}

/* Keeps a copy of `path` for later, or drops it if too many wait. */
static void postpone(struct us_search *search, const struct us_path *path)
{
    if (search->waiting_count == US_MAX_PATHS)
        return;
    unsigned place = search->waiting_count++;
    uint8_t index = search->order[place];
    copy_path(&search->paths[index], path);
    for (; place > 0 && search->paths[search->order[place - 1]].calls < path->calls; place--)
        search->order[place] = search->order[place - 1];
    search->order[place] = index;
}

static void note_call(struct us_search *search)
{
    const struct us_arch *arch = search->module->arch;
    struct us_path *path = &search->current;
    struct us_value sp = path->machine.regs[arch->sp];
    path->misaligned |= us_code_misaligns(arch, sp);
    if (search->goal_met && !search->notes.call_past_goal) {
        search->notes.call_past_goal = true;
        search->notes.misaligned_past_goal = path->misaligned;
        search->notes.unsaved_past_goal = !us_machine_has_stored(&path->machine, arch->lr);
    }
    if (!us_value_is_from(path->call_sp, sp.reg) || sp.offset > path->call_sp.offset)
        path->call_sp = sp;
    path->calls++;
    path->last_return = path->at;
    path->after_call = true;
    path->condition = US_ALWAYS;
    path->table_entries = 0;
}

static bool is_in_bounds(const struct us_search *search, uint64_t address)
{
    const struct us_search_plan *plan = &search->plan;
    return !plan->has_goal || (address >= plan->low && address < plan->high);
}

static bool move_to(struct us_search *search, struct us_path *path, struct us_position to)
{
    unsigned sp = search->module->arch->sp;
    path->at = to;
    path->state = 0;
    if (!is_in_bounds(search, to.address))
        return false;
    search->notes.frame_past_goal |=
        to.address > search->plan.goal && !us_value_is_initial(path->machine.regs[sp], sp);
    return visit(search, to.address);
}

/* Where a jump through a register goes. On ARM the low bit names the instruction set. */
static struct us_position position_of(const struct us_arch *arch, int64_t pointer)
{
    uint64_t address = us_value_address(arch, pointer);
    bool compact = arch->decoder->looks_compact && address & 1;
    return (struct us_position){address - compact, compact};
}

static struct us_position direct_target(const struct us_path *path, const struct us_insn *insn)
{
    return (struct us_position){insn->target, path->at.compact != insn->switches_isa};
}

static void branch_to(struct us_search *search, struct us_position to)
{
    struct us_path *path = &search->current;
    struct us_position from = path->at;
    uint8_t state = path->state;
    if (move_to(search, path, to))
        postpone(search, path);
    path->at = from;
    path->state = state;
}

/* A table of addresses or offsets. Without a range check only its first entry is safe. */
static bool branch_to_entries(struct us_search *search, struct us_value entry)
{
    const struct us_arch *arch = search->module->arch;
    const struct us_path *path = &search->current;
    uint64_t table = us_value_address(arch, entry.slot);
    uint64_t size = (uint64_t)(entry.entry_size < 0 ? -entry.entry_size : entry.entry_size);
    uint64_t count = path->table_entries ? path->table_entries : 1;
    uint64_t index = 0;
    for (; index < count && search->steps_left > 0; index++, search->steps_left--) {
        int64_t number;
        struct us_code code;
        if (!us_module_read(search->module, table + index * size, entry.entry_size, &number))
            break;
        struct us_position to = position_of(
            arch, (int64_t)(((uint64_t)number << entry.shift) + (uint64_t)entry.offset));
        if (number == 0 || !locate(search, to, &code))
            break;
        if (to.address >= table && (to.address - table) / size < count)
            count = (to.address - table) / size; /* the cases follow the table */
        if (index < count)
            branch_to(search, to);
    }
    return index > 0;
}

/* A jump into a row of branches, or into an unrolled loop. */
static bool branch_to_row(struct us_search *search, struct us_value row)
{
    struct us_position at = position_of(search->module->arch, row.offset);
    if (at.address - search->current.at.address > MAX_TABLE_ENTRIES)
        return false;
    unsigned left = search->current.table_entries ? search->current.table_entries : 1;
    struct us_insn insn;
    for (; left > 0 && fetch(search, at, 0, &insn); left--, at.address += insn.length) {
        branch_to(search, at);
        if (insn.flow != US_FLOW_JUMP)
            break;
    }
    return true;
}

static enum outcome jump_through(struct us_search *search, struct us_value target,
                                 enum us_stop_kind otherwise, struct us_stop *stop)
{
    struct us_path *path = &search->current;
    struct us_position to = position_of(search->module->arch, target.offset);
    struct us_code code;
    if (target.kind == US_VALUE_CONSTANT && to.address != 0 && locate(search, to, &code)) {
        /* Not a visit: a helper routine returns to many places. */
        path->at = to;
        path->state = 0;
        return GOES_ON;
    }
    if (path->machine.table_loads > 1)
        path->table_entries = 0; /* the check was for a table of indexes */
    bool is_table = (target.kind == US_VALUE_ENTRY && branch_to_entries(search, target)) ||
                    (target.kind == US_VALUE_IN_TABLE && branch_to_row(search, target));
    /* A goal may be among the cases that we could not count. */
    if (is_table && (path->table_entries > 0 || !search->plan.has_goal))
        return ENDED;
    *stop = (struct us_stop){otherwise, path, target};
    return STOPPED;
}

/* PC thunks and the routines that save registers break the calling convention, but they run
 * straight to their return. Such a callee is run in place. */
static bool run_helper(struct us_search *search, struct us_position at, unsigned link)
{
    const struct us_arch *arch = search->module->arch;
    struct us_path *path = &search->current;
    struct us_machine *machine = &search->scratch.machine;
    copy_path(&search->scratch, path);
    us_machine_link(machine, arch, link, path->at.address | path->at.compact);
    struct us_insn insn;
    for (unsigned i = 0; i < MAX_HELPER_LENGTH; i++, at.address += insn.length) {
        if (!fetch(search, at, 0, &insn) || insn.condition != US_ALWAYS || insn.next_state)
            return false;
        us_machine_run(machine, search->module, &insn);
        if (insn.flow == US_FLOW_NEXT)
            continue;
        if (insn.flow != US_FLOW_RETURN || insn.target_reg > US_REG_TEMP)
            return false;
        struct us_value target = machine->regs[insn.target_reg];
        if (target.kind != US_VALUE_CONSTANT ||
            position_of(arch, target.offset).address != path->at.address)
            return false;
        machine->regs[arch->sp] = us_value_add(arch, machine->regs[arch->sp], insn.popped);
        if (link != US_REG_NONE)
            machine->regs[link] = (struct us_value){.kind = US_VALUE_STALE};
        copy_path(path, &search->scratch);
        path->condition = US_ALWAYS;
        return true;
    }
    return false;
}

static void drop_arguments(struct us_search *search, struct us_position callee)
{
    const struct us_arch *arch = search->module->arch;
    struct us_value *sp = &search->current.machine.regs[arch->sp];
    *sp = us_value_add(arch, *sp, us_code_popped_by(search->module, callee));
}

static void start_after_call(struct us_search *search)
{
    const struct us_arch *arch = search->module->arch;
    struct us_path *path = &search->current;
    struct us_position callee = path->at;
    unsigned link;
    bool is_direct = us_code_enter_call(search->module, &callee, &link) && link == arch->lr;
    if (is_direct && run_helper(search, callee, link))
        return;
    note_call(search);
    if (is_direct)
        drop_arguments(search, callee);
    if (arch->lr != US_REG_NONE)
        path->machine.regs[arch->lr].kind = US_VALUE_STALE;
}

/* The size of a large frame, or the address of its far end, is loaded a few instructions before it
 * is used. */
static void recall_constants(struct us_search *search)
{
    const struct us_arch *arch = search->module->arch;
    struct us_machine *earlier = &search->scratch.machine;
    struct us_position at = us_code_run_start(search->module, search->plan.start);
    struct us_insn insn;
    us_machine_start(earlier);
    for (; at.address < search->plan.start.address && fetch(search, at, 0, &insn);
         at.address += insn.length)
        us_machine_run(earlier, search->module, &insn);
    struct us_value sp = earlier->regs[arch->sp];
    struct us_machine *now = &search->current.machine;
    for (unsigned reg = 0; reg < US_REG_COUNT; reg++) {
        struct us_value value = earlier->regs[reg];
        if (reg == arch->lr || reg == arch->sp || arch->callee_saved >> reg & 1)
            continue;
        if (value.kind == US_VALUE_CONSTANT)
            now->regs[reg] = value;
        else if (us_value_is_from(sp, arch->sp) && us_value_is_from(value, arch->sp))
            now->regs[reg] = us_value_add(arch, now->regs[arch->sp],
                                          (int64_t)((uint64_t)value.offset - (uint64_t)sp.offset));
    }
    /* A back chain that was just stored relates the two ways to address the caller's frame. */
    struct us_value chain = us_machine_load_word(earlier, search->module, sp);
    if (us_has_back_chain(arch) && us_value_is_from(sp, arch->sp) &&
        us_value_is_initial(chain, arch->sp)) {
        now->slots[now->slot_count++] = (struct us_slot){
            arch->sp, 0,
            us_value_add(arch, now->regs[arch->sp], (int64_t)(0 - (uint64_t)sp.offset))};
    }
}

void us_search_start(struct us_search *search, const struct us_module *module,
                     const struct us_search_plan *plan)
{
    const struct us_arch *arch = module->arch;
    memset(search, 0, offsetof(struct us_search, current.machine));
    memset(search->visited, 0, sizeof search->visited);
    for (unsigned i = 0; i < US_MAX_PATHS; i++)
        search->order[i] = (uint8_t)i;
    search->module = module;
    search->plan = *plan;
    search->steps_left = plan->steps;

    struct us_path *path = &search->current;
    struct us_code code;
    path->at = plan->start;
    us_machine_start(&path->machine);
    if (arch->decoder->state_at && locate(search, path->at, &code))
        path->state = arch->decoder->state_at(&code);
    if (plan->start_is_return_address)
        start_after_call(search);
    else if (plan->recall_constants)
        recall_constants(search);
    postpone(search, path);
}

static struct us_value target_of(const struct us_path *path, const struct us_insn *insn)
{
    if (insn->target_reg <= US_REG_TEMP)
        return path->machine.regs[insn->target_reg];
    return us_value_constant(insn->target | direct_target(path, insn).compact);
}

static enum outcome call(struct us_search *search, const struct us_insn *insn, struct us_stop *stop)
{
    const struct us_arch *arch = search->module->arch;
    struct us_path *path = &search->current;
    struct us_value target = target_of(path, insn);
    if (insn->link != arch->lr) { /* millicode, or a stub that tells the resolver who it is */
        us_machine_link(&path->machine, arch, insn->link, path->at.address);
        return jump_through(search, target, US_STOP_INDIRECT, stop);
    }
    if (insn->target_reg == US_REG_NONE &&
        run_helper(search, direct_target(path, insn), insn->link))
        return GOES_ON;
    /* Another function starts between here and the goal, which so is not in this one. */
    bool is_before_goal = search->plan.has_goal && !search->plan.function_end &&
                          insn->target_reg == US_REG_NONE && insn->target >= path->at.address &&
                          insn->target < search->plan.goal + !search->plan.goal_is_return_address;
    if (!search->plan.avoid_calls && !is_before_goal) {
        note_call(search);
        us_machine_return_from_call(&path->machine, arch);
        if (insn->target_reg == US_REG_NONE)
            drop_arguments(search, direct_target(path, insn));
        postpone(search, path);
    }
    return ENDED;
}

static enum outcome jump(struct us_search *search, const struct us_insn *insn, struct us_stop *stop)
{
    const struct us_arch *arch = search->module->arch;
    struct us_path *path = &search->current;
    if (insn->target_reg != US_REG_NONE)
        return jump_through(search, target_of(path, insn), US_STOP_INDIRECT, stop);
    /* A callee cannot be followed on a stack pointer that was loaded from memory. */
    if (path->machine.regs[arch->sp].kind == US_VALUE_LOADED && arch->lr != US_REG_NONE &&
        (path->machine.regs[arch->lr].kind == US_VALUE_LOADED ||
         path->machine.regs[arch->lr].kind == US_VALUE_LOADED_TWICE)) {
        *stop = (struct us_stop){US_STOP_RETURN, path, path->machine.regs[arch->lr]};
        return STOPPED;
    }
    bool frame_is_gone =
        path->machine.slot_count > 0 && us_value_is_initial(path->machine.regs[arch->sp], arch->sp);
    if (search->plan.has_goal && frame_is_gone && insn->target != search->plan.goal)
        return ENDED;
    return move_to(search, path, direct_target(path, insn)) ? GOES_ON : ENDED;
}

/* A loop that probes a large frame page by page runs an unknown number of times. */
static bool is_probe_loop(struct us_search *search, struct us_position at, uint64_t end)
{
    const struct us_arch *arch = search->module->arch;
    if (end - at.address > MAX_PROBE_LOOP)
        return false;
    int64_t moved = 0;
    struct us_insn insn;
    for (; fetch(search, at, 0, &insn) && insn.flow == US_FLOW_NEXT; at.address += insn.length)
        for (unsigned i = 0; i < insn.effect_count; i++)
            if (insn.effects[i].op == US_OP_ADD && insn.effects[i].reg == arch->sp &&
                insn.effects[i].base == arch->sp)
                moved += (int32_t)insn.effects[i].value;
    return moved < 0 && at.address + insn.length == end;
}

static uint8_t opposite(uint8_t condition)
{
    return condition == US_IF_UNKNOWN ? US_ALWAYS : condition ^ 1;
}

static void assume(struct us_path *path, uint8_t condition)
{
    if (condition >= US_IF_FIRST)
        path->condition = condition;
}

static enum outcome fork_at_branch(struct us_search *search, const struct us_insn *insn)
{
    const struct us_arch *arch = search->module->arch;
    struct us_path *path = &search->current;
    struct us_position to = direct_target(path, insn);
    us_machine_forget(&path->machine, arch, us_insn_writes(insn));
    if (is_probe_loop(search, to, path->at.address)) {
        us_machine_forget(&path->machine, arch, UINT64_C(1) << arch->sp);
        search->notes.goal_in_probe_loop |=
            search->plan.goal - to.address < path->at.address - to.address;
    }
    assume(path, insn->condition);
    if (to.address != search->plan.function_end)
        branch_to(search, to);
    assume(path, opposite(insn->condition));
    return visit(search, path->at.address) ? GOES_ON : ENDED;
}

static void note_limit(struct us_path *path, const struct us_insn *insn)
{
    if (insn->sets_flags || (insn->condition == US_IF_UNKNOWN && insn->effect_count > 0))
        path->table_entries = 0;
    for (unsigned i = 0; i < insn->effect_count; i++) {
        const struct us_effect *effect = &insn->effects[i];
        if (effect->op != US_OP_LIMIT)
            continue;
        struct us_value base =
            effect->base <= US_REG_TEMP ? path->machine.regs[effect->base] : us_value_constant(0);
        uint64_t entries = (uint64_t)base.offset + (uint64_t)effect->value;
        if (base.kind == US_VALUE_CONSTANT && entries <= MAX_TABLE_ENTRIES) {
            path->table_entries = (uint16_t)entries;
            path->machine.table_loads = 0;
        }
    }
}

static bool has_saved_link_in_new_frame(const struct us_machine *machine,
                                        const struct us_arch *arch)
{
    struct us_value sp = machine->regs[arch->sp];
    if (us_has_back_chain(arch) && sp.kind == US_VALUE_REG && sp.reg >= US_FIRST_MOVED_STACK) {
        const struct us_slot *last = &machine->slots[machine->slot_count - !!machine->slot_count];
        return machine->slot_count > 1 && last->base == sp.reg &&
               us_value_is_initial(last->value, arch->sp); /* a realigned frame's back chain */
    }
    if (!us_value_is_from(sp, arch->sp) || sp.offset >= 0)
        return false;
    /* The link register may have been copied earlier; a new back chain says as much. */
    if (arch->caller_save_area && us_machine_has_stored(machine, arch->sp))
        return true;
    for (unsigned i = 0; i < machine->slot_count; i++)
        if (us_value_is_initial(machine->slots[i].value, arch->lr) &&
            (machine->slots[i].offset < 0 || arch->caller_save_area))
            return true;
    return false;
}

static enum outcome execute(struct us_search *search, const struct us_insn *insn,
                            struct us_stop *stop)
{
    const struct us_arch *arch = search->module->arch;
    struct us_path *path = &search->current;
    struct us_machine *machine = &path->machine;
    uint8_t moved_stacks = machine->moved_stacks;

    us_machine_run(machine, search->module, insn);
    if (machine->saved_stale)
        return ENDED;
    if (machine->moved_stacks != moved_stacks && moved_stacks == 0)
        search->notes.frame_pointer = machine->regs[us_code_frame_pointer(arch, path->at.compact)];
    if (path->calls == 0 && !search->notes.prologue_ahead)
        search->notes.prologue_ahead = has_saved_link_in_new_frame(machine, arch);
    if (insn->sets_flags)
        path->condition = US_ALWAYS;

    switch (insn->flow) {
    case US_FLOW_NEXT:
        return GOES_ON;
    case US_FLOW_SYSCALL:
        path->condition = US_ALWAYS;
        return GOES_ON;
    case US_FLOW_JUMP:
        return jump(search, insn, stop);
    case US_FLOW_CALL:
        return call(search, insn, stop);
    case US_FLOW_RETURN:
        return jump_through(search, target_of(path, insn), US_STOP_RETURN, stop);
    default:
        return ENDED;
    }
}

/* Thumb restores the stack pointer by way of another register. */
static bool offsets_frame_pointer(const struct us_arch *arch, const struct us_path *path,
                                  const struct us_insn *insn)
{
    return insn->effect_count == 1 && insn->effects[0].op == US_OP_ADD &&
           insn->effects[0].base == us_code_frame_pointer(arch, path->at.compact);
}

static enum outcome execute_if(struct us_search *search, const struct us_insn *insn,
                               struct us_stop *stop)
{
    const struct us_arch *arch = search->module->arch;
    struct us_path *path = &search->current;
    if (insn->condition == path->condition)
        return execute(search, insn, stop);
    if (insn->condition >= US_IF_FIRST && opposite(insn->condition) == path->condition)
        return GOES_ON;
    if (insn->flow == US_FLOW_JUMP && insn->target_reg == US_REG_NONE)
        return fork_at_branch(search, insn);

    uint64_t writes = us_insn_writes(insn);
    if (insn->flow == US_FLOW_CALL || insn->flow == US_FLOW_TRAP)
        return GOES_ON;
    if (insn->flow == US_FLOW_NEXT && !(writes >> arch->sp & 1) &&
        !offsets_frame_pointer(arch, path, insn)) {
        us_machine_forget(&path->machine, arch, writes);
        if (insn->sets_flags)
            path->condition = US_ALWAYS;
        return GOES_ON;
    }
    assume(path, opposite(insn->condition));
    postpone(search, path);
    assume(path, insn->condition);
    return execute(search, insn, stop);
}

/* `insn` is null where there is none. */
static bool is_at_goal(const struct us_search *search, const struct us_insn *insn)
{
    const struct us_search_plan *plan = &search->plan;
    uint64_t address = search->current.at.address;
    if (!plan->has_goal || search->goal_met)
        return false;
    if (!plan->goal_is_return_address)
        return address == plan->goal;
    return insn && insn->flow == US_FLOW_CALL && address + insn->length == plan->goal;
}

static enum outcome step(struct us_search *search, struct us_stop *stop)
{
    const struct us_search_plan *plan = &search->plan;
    struct us_path *path = &search->current;
    struct us_insn insn;
    bool is_valid = fetch(search, path->at, path->state, &insn);
    if (is_at_goal(search, is_valid ? &insn : NULL)) {
        search->goal_met = true;
        postpone(search, path);
        if (plan->goal_is_return_address) /* a call's own effects come before its callee */
            us_machine_run(&path->machine, search->module, &insn);
        *stop = (struct us_stop){.kind = US_STOP_GOAL, .path = path};
        return STOPPED;
    }
    if (!is_valid)
        return ENDED;
    path->at.address += insn.length;
    path->state = insn.next_state;

    uint64_t next = path->at.address;
    note_limit(path, &insn);
    enum outcome outcome = insn.condition == US_ALWAYS ? execute(search, &insn, stop)
                                                       : execute_if(search, &insn, stop);
    bool runs_off = outcome == GOES_ON && next == plan->function_end && path->at.address == next &&
                    insn.flow != US_FLOW_JUMP;
    return runs_off ? ENDED : outcome;
}

/* Whether the call before the current path may return. Where there is no link register to betray
 * a path that runs on, padding has to count as a sign. */
static bool can_resume(struct us_search *search)
{
    const struct us_arch *arch = search->module->arch;
    struct us_position at = search->current.at;
    struct us_code code;
    struct us_insn insn;
    if (at.address == search->plan.function_end || !locate(search, at, &code) ||
        !visit(search, at.address))
        return false;
    if (arch->lr == US_REG_NONE)
        return us_decode(&code, &insn) && (!insn.padding || insn.length == 1);
    return search->plan.ignore_data || !arch->decoder->is_data || !arch->decoder->is_data(&code);
}

bool us_search_next(struct us_search *search, struct us_stop *stop)
{
    while (search->waiting_count > 0 && search->steps_left > 0) {
        struct us_path *path = &search->current;
        copy_path(path, &search->paths[search->order[--search->waiting_count]]);
        if (path->after_call && !can_resume(search))
            continue;
        path->after_call = false;
        enum outcome outcome;
        do
            outcome = step(search, stop);
        while (outcome == GOES_ON);
        if (outcome == STOPPED)
            return true;
    }
    return false;
}
