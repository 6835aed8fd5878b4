// Memory, warp and control instructions, and reads of the machine's state, as PTX.
#include "scout/plan.h"

#include <inttypes.h>

static bool write_special(struct scout_plan *plan, const struct instruction *instruction)
{
    unsigned special = instruction->mode, axis = special < SPECIAL_LANE ? special % 3 : 0;
    if (special > SPECIAL_DYNAMIC_SHARED_SIZE)
        return false;
    const struct special_name *row = special_names;
    while (row->special != special - axis)
        row++;
    put(plan, special < SPECIAL_LANE ? "mov.u32 %%r32, %s.%c" : "mov.u32 %%r32, %s", row->ptx, 'x' + axis);
    if (special == SPECIAL_DYNAMIC_SHARED_SIZE)
        put(plan, "sub.u32 %%r32, %%r32, %u", plan->scout.shared_size);
    write_operand(plan, instruction->results[0], TYPE_U32);
    return true;
}

void write_variable_address(struct scout_plan *plan, uint32_t symbol)
{
    unsigned slot = plan->symbol_slots[symbol];
    if (slot)
        put(plan, "ld.param.u64 %%r64, [orders + %zu]",
            offsetof(struct scout_orders, symbols) + (slot - 1) * sizeof(uint64_t));
    else
        put(plan, "mov.u64 %%r64, variable%u", symbol);
}

void write_plain_address(struct scout_plan *plan, const struct instruction *access)
{
    read_operand(plan, 'a', access->sources[0], TYPE_U64);
    put(plan, "add.u64 %%a64, %%a64, %" PRId64, access->immediate);
}

// The instruction form has its own windows onto shared and local memory. Leaves %q true for those.
static void write_generic_address(struct scout_plan *plan)
{
    put(plan, "mov.b64 {%%t32, %%d32}, %%a64");
    put(plan, "cvt.u64.u32 %%t64, %%t32");
    put(plan, "setp.eq.u32 %%p, %%d32, %u", WINDOW_SHARED);
    put(plan, "@%%p add.u64 %%a64, %%t64, %%shared_window");
    put(plan, "setp.eq.u32 %%q, %%d32, %u", WINDOW_LOCAL);
    put(plan, "@%%q add.u64 %%a64, %%t64, %%local_window");
    put(plan, "or.pred %%q, %%p, %%q");
}

static const char *write_address(struct scout_plan *plan, const struct instruction *access)
{
    uint64_t offset;
    if (access->space > SPACE_GLOBAL && kernel_constant(plan->kernel, access->sources[0], &offset))
        return arena_format(&plan->arena, "%s + %u",
                            access->space == SPACE_SHARED  ? "tile"
                            : access->space == SPACE_LOCAL ? "frame"
                                                           : "arguments",
                            (uint32_t)(offset + (uint64_t)access->immediate));
    if (access->space == SPACE_SHARED) {
        put(plan, "add.u32 %%a32, %%v%u, %%shared_base", access->sources[0].low);
        return arena_format(&plan->arena, "%%a32 + %d", (int32_t)access->immediate);
    }
    if (access->space > SPACE_GLOBAL) {
        put(plan, "add.u32 %%a32, %%v%u, %d", access->sources[0].low, (int32_t)access->immediate);
        put(plan, "cvt.u64.u32 %%a64, %%a32");
        put(plan, "mov.u64 %%t64, %s", access->space == SPACE_LOCAL ? "frame" : "arguments");
        put(plan, "add.u64 %%a64, %%a64, %%t64");
        return "%a64";
    }
    write_plain_address(plan, access);
    if (access->space == SPACE_GENERIC)
        write_generic_address(plan);
    return "%a64";
}

static const char *atomic_type(struct scout_plan *plan, const struct instruction *atomic)
{
    enum type type = atomic->type;
    bool on_bits = atomic->mode >= ATOMIC_EXCHANGE || (atomic->mode >= ATOMIC_AND && atomic->mode <= ATOMIC_XOR);
    if (on_bits || (atomic->mode == ATOMIC_ADD && !type_is_float(type)))
        return arena_format(&plan->arena, "%c%u", on_bits ? 'b' : 'u', type_bits(type));
    return arena_format(&plan->arena, "%s%s", type_bits(type) == 16 ? "noftz." : "", type_facts[type].ptx_name);
}

// Each load that reads back has one pair of registers, named after the first of its entries.
unsigned handover_of(const struct scout_plan *plan, uint32_t load)
{
    unsigned index = 0;
    while (index < plan->request->read_back_count && plan->request->read_backs[index].load != load)
        index++;
    return index;
}

bool hands_over(const struct scout_plan *plan, uint32_t site)
{
    for (unsigned i = 0; i < plan->request->read_back_count; i++)
        if (plan->request->read_backs[i].store == site && plan->live[plan->request->read_backs[i].load])
            return true;
    return false;
}

void write_handover(struct scout_plan *plan, uint32_t site)
{
    const struct instruction *store = &plan->kernel->code.items[site];
    for (unsigned i = 0; i < plan->request->read_back_count; i++) {
        if (plan->request->read_backs[i].store != site)
            continue;
        unsigned index = handover_of(plan, plan->request->read_backs[i].load);
        write_plain_address(plan, store);
        put(plan, "mov.b64 %%kept_at%u, %%a64;\nmov.b64 %%kept%u, {%%v%u, %%v%u}", index, index, store->sources[1].low,
            store->sources[1].high);
    }
}

static void take_handover(struct scout_plan *plan, const struct instruction *load)
{
    unsigned index = handover_of(plan, (uint32_t)(load - plan->kernel->code.items)), bits = scratch_bits(load->type);
    if (index == plan->request->read_back_count)
        return;
    write_plain_address(plan, load);
    put(plan, "setp.eq.u64 %%p, %%a64, %%kept_at%u;\n@%%p cvt.u%u.u64 %%r%u, %%kept%u", index, bits, bits, index);
}

static bool is_vector_element(const struct scout_plan *plan, uint32_t site)
{
    const struct instruction *load = &plan->kernel->code.items[site];
    unsigned size = plan->kernel->sites.items[site].vector_size;
    return load->op == OP_LOAD && (size == 8 || size == 16) && type_bits(load->type) >= 32 && plan->live[site] &&
           !(load->flags & FLAG_ORDERED) && (load->space == SPACE_GLOBAL || load->space == SPACE_SHARED);
}

// The first element that is needed loads the whole vector into %e0 to %e3, which takes the GPU no longer.
static void write_vector_element(struct scout_plan *plan, uint32_t site)
{
    const struct site *sites = plan->kernel->sites.items;
    struct instruction whole = plan->kernel->code.items[site];
    bool is_loaded = false;
    for (uint32_t at = site; at && !sites[at].leads && sites[at - 1].text == sites[site].text; at--)
        is_loaded |= is_vector_element(plan, at - 1) && sites[at - 1].vector_offset < sites[site].vector_offset;
    whole.immediate -= sites[site].vector_offset;
    if (!is_loaded) {
        const char *address = write_address(plan, &whole);
        put(plan, "ld.%s.%s, [%s]", whole.space == SPACE_GLOBAL ? "global" : "shared",
            sites[site].vector_size == 8 ? "v2.b32 {%e0, %e1}" : "v4.b32 {%e0, %e1, %e2, %e3}", address);
    }
    unsigned word = sites[site].vector_offset / sizeof(uint32_t);
    if (type_bits(whole.type) == 64)
        put(plan, "mov.b64 %%r64, {%%e%u, %%e%u}", word, word + 1);
    else
        put(plan, "mov.b32 %%r32, %%e%u", word);
}

static bool write_access(struct scout_plan *plan, const struct instruction *access)
{
    static const char *const spaces[] = {"", ".global", ".shared", ".local", ".param"};
    enum type type = access->type;
    unsigned bits = scratch_bits(type);
    if (type_bits(type) < 16 ? type_is_float(type) : access->op == OP_ATOMIC && bits != type_bits(type))
        return false;
    uint32_t site = (uint32_t)(access - plan->kernel->code.items);
    bool is_element = is_vector_element(plan, site);
    const char *address = is_element ? NULL : write_address(plan, access), *space = spaces[access->space];
    const char *order = access->flags & FLAG_ORDERED && access->space <= SPACE_SHARED ? ".volatile" : "";
    // This guard, and global stores never being live, are what keep a scout out of the program's memory.
    const char *guard = access->space == SPACE_GENERIC && !plan->request->keeps_stores ? "@%q " : "";
    if (access->op != OP_LOAD && access->space == SPACE_GLOBAL && !plan->request->keeps_stores)
        return false;
    if (access->op != OP_LOAD)
        read_operand(plan, 'b', access->sources[1], type);
    if (access->op == OP_LOAD) {
        if (is_element)
            write_vector_element(plan, site);
        else
            put(plan, "ld%s%s.%c%u %%r%u, [%s]", order, space, type_is_float(type) ? 'b' : 'u', type_bits(type), bits,
                address);
        take_handover(plan, access);
    } else if (access->op == OP_STORE) {
        put(plan, "%sst%s%s.b%u [%s], %%b%u", guard, order, space, type_bits(type), address, bits);
    } else if (access->mode == ATOMIC_COMPARE_SWAP) {
        read_operand(plan, 'c', access->sources[2], type);
        put(plan, "%satom%s.cas.b%u %%r%u, [%s], %%b%u, %%c%u", guard, space, bits, bits, address, bits, bits);
    } else if (access->mode != ATOMIC_EXCHANGE && !access->results[0].low && !access->results[0].high) {
        put(plan, "%sred%s.%s.%s [%s], %%b%u", guard, space, atomic_names[access->mode], atomic_type(plan, access),
            address, bits);
    } else {
        put(plan, "%satom%s.%s.%s %%r%u, [%s], %%b%u", guard, space, atomic_names[access->mode],
            atomic_type(plan, access), bits, address, bits);
    }
    if (access->results[0].low || access->results[0].high)
        write_operand(plan, access->results[0], type);
    return true;
}

static bool write_warp(struct scout_plan *plan, const struct instruction *instruction)
{
    const struct operand *sources = instruction->sources;
    unsigned mask = sources[0].low, mode = instruction->mode, bits = scratch_bits(instruction->source_type);
    if (instruction->op == OP_WARP_BARRIER) {
        put(plan, "bar.warp.sync %%v%u", mask);
        return true;
    }
    if (instruction->op == OP_SHUFFLE) {
        put(plan, "shfl.sync.%s.b32 %%r32|%%p, %%v%u, %%v%u, %%v%u, %%v%u", shuffle_names[mode], sources[1].low,
            sources[2].low, sources[3].low, mask);
    } else if (instruction->op == OP_VOTE) {
        read_predicate(plan, "%q", sources[1].low);
        if (mode == VOTE_BALLOT)
            put(plan, "vote.sync.ballot.b32 %%r32, %%q, %%v%u", mask);
        else
            put(plan, "vote.sync.%s.pred %%p, %%q, %%v%u;\nselp.u32 %%r32, 1, 0, %%p", vote_names[mode], mask);
    } else if (instruction->op == OP_MATCH) {
        read_operand(plan, 'b', sources[1], instruction->source_type);
        put(plan, "match.%s.sync.b%u %%r32%s, %%b%u, %%v%u", vote_names[mode], bits, mode == VOTE_ALL ? "|%p" : "",
            bits, mask);
    } else if (instruction->op == OP_REDUCE && !type_is_float(instruction->type)) {
        put(plan, "redux.sync.%s.%s %%r32, %%v%u, %%v%u", atomic_names[mode], atomic_type(plan, instruction),
            sources[1].low, mask);
    } else {
        return false;
    }
    write_predicate(plan, instruction->results[1], "%p");
    write_operand(plan, instruction->results[0], TYPE_U32);
    return true;
}

static void write_barrier(struct scout_plan *plan, const struct instruction *barrier)
{
    static const char *const forms[] = {"sync", "arrive", "red.popc.u32 %r32,", "red.and.pred %p,", "red.or.pred %p,"};
    uint64_t count = 1;
    bool reduces = barrier->mode >= BARRIER_COUNT,
         all = kernel_constant(plan->kernel, barrier->sources[1], &count) && !count;
    if (reduces)
        read_predicate(plan, "%q", barrier->sources[2].low);
    put(plan, "barrier.%s %%v%u%s%s", forms[barrier->mode], barrier->sources[0].low,
        all ? "" : arena_format(&plan->arena, ", %%v%u", barrier->sources[1].low), reduces ? ", %q" : "");
    if (barrier->mode == BARRIER_COUNT)
        write_operand(plan, barrier->results[0], TYPE_U32);
    else if (reduces)
        write_predicate(plan, barrier->results[0], "%p");
}

static void write_fence(struct scout_plan *plan, const struct instruction *fence)
{
    if (fence->mode == FENCE_MEMORY)
        put(plan, plan->request->keeps_stores ? "membar.gl" : "membar.cta");
    else
        put(plan, fence->mode == FENCE_WHOLE_WARP ? "bar.warp.sync -1" : "activemask.b32 %%t32;\nbar.warp.sync %%t32");
}

bool write_machine(struct scout_plan *plan, const struct instruction *instruction)
{
    switch (instruction->op) {
    case OP_SPECIAL: return write_special(plan, instruction);
    case OP_SYMBOL:
        write_variable_address(plan, (uint32_t)instruction->immediate);
        write_operand(plan, instruction->results[0], TYPE_U64);
        return true;
    case OP_ACTIVE_MASK:
        put(plan, "activemask.b32 %%r32");
        write_operand(plan, instruction->results[0], TYPE_U32);
        return true;
    case OP_BARRIER: write_barrier(plan, instruction); return true;
    case OP_FENCE: write_fence(plan, instruction); return true;
    case OP_PRINT: write_operand(plan, instruction->results[0], TYPE_U32); return true;
    default: break;
    }
    enum op_class class = op_facts[instruction->op].class;
    return class == CLASS_MEMORY ? write_access(plan, instruction)
                                 : class == CLASS_WARP && write_warp(plan, instruction);
}
