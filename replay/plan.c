// Prepares a replay: handlers, the launch's shape, and the addresses of the module's variables and functions.
#include "kernel/target/target.h"
#include "replay/machine/block.h"

#include <stdlib.h>

// A variable beyond the limit has no address, so that touching it ends the replay.
enum { WORKSPACE_BYTES = 256, MAX_INVENTED_BYTES = 1 << 26 };

struct simd_set {
    chooser *for_vectors[5], *for_ramps[2];
    void (*lanes_where)(struct block *block, cell predicate, bool negated, uint32_t *lanes);
    void (*fill_lanes)(struct block *block, cell name);
    bool (*run_ahead)(struct block *block, uint32_t meeting);
    void (*tile_sums)(struct tile *tile);
};

#define SIMD_SET(set) \
    { \
        {integer_shortcut_##set, float_shortcut_##set, approximate_shortcut_##set, memory_shortcut_##set, \
         matrix_shortcut_##set}, \
            {ramp_shortcut_##set, ramp_memory_shortcut_##set}, lanes_where_##set, fill_lanes_##set, run_ahead_##set, \
            tile_sums_##set \
    }
#ifdef __x86_64__
static const struct simd_set simd_sets[] = {
    [SIMD_PORTABLE] = SIMD_SET(portable), [SIMD_AVX2] = SIMD_SET(avx2), [SIMD_AVX512] = SIMD_SET(avx512)};

bool simd_is_available(enum simd simd)
{
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
    if (simd == SIMD_AVX512)
        return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    return simd != SIMD_AVX2 || avx2;
}
#else
// On aarch64, the compiler makes NEON of the portable path's vectors.
static const struct simd_set simd_sets[] = {[SIMD_PORTABLE] = SIMD_SET(portable)};

bool simd_is_available(enum simd simd)
{
    return simd <= SIMD_PORTABLE;
}
#endif

static bool is_private(const struct instruction *instruction)
{
    return instruction->space != SPACE_GLOBAL && instruction->space != SPACE_GENERIC;
}

bool kernel_communicates(const struct kernel *kernel)
{
    LIST_EACH(instruction, kernel->code) {
        bool answers =
            instruction->op == OP_ATOMIC && (instruction->results[0].low || instruction->mode == ATOMIC_COMPARE_SWAP);
        bool fences = instruction->op == OP_FENCE && instruction->mode == FENCE_MEMORY;
        if (fences || (!is_private(instruction) && (answers || instruction->flags & FLAG_ORDERED)))
            return true;
    }
    return false;
}

uint64_t launch_block_count(const struct launch *launch)
{
    return (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
}

static bool needs_each_lane(const struct replay_request *request, const struct instruction *instruction)
{
    if (instruction->space == SPACE_TENSOR)
        return true;
    if (request->attribute && op_facts[instruction->op].class == CLASS_MEMORY && instruction->op != OP_LOAD &&
        !is_private(instruction))
        return true;
    return request->count_decisions && type_is_float(instruction->source_type) &&
           (instruction->op == OP_COMPARE || instruction->op == OP_CONVERT);
}

static handler *first_choice(chooser *const *choosers, size_t count, const struct instruction *instruction)
{
    handler *chosen = NULL;
    for (size_t i = 0; i < count && !chosen; i++)
        chosen = choosers[i](instruction);
    return chosen;
}

static void choose_handlers(struct plan *plan)
{
    enum simd simd = plan->request->simd ? plan->request->simd : SIMD_AVX512;
    while (!simd_is_available(simd))
        simd--;
    const struct simd_set *set = &simd_sets[simd];
    size_t count = plan->kernel->code.count;
    plan->lanes_where = set->lanes_where;
    plan->run_ahead = set->run_ahead;
    plan->fill_lanes = set->fill_lanes;
    plan->tile_sums = set->tile_sums;
    plan->shortcuts = allocate(4 * count, sizeof *plan->shortcuts);
    plan->vectors = plan->shortcuts + count;
    plan->straight = plan->vectors + count;
    plan->loads = plan->straight + count;
    for (size_t site = 0; site < count; site++) {
        const struct instruction *instruction = &plan->kernel->code.items[site];
        if (!needs_each_lane(plan->request, instruction))
            plan->vectors[site] = first_choice(set->for_vectors, COUNT_OF(set->for_vectors), instruction);
        if (!plan->vectors[site])
            continue;
        handler *for_ramps = first_choice(set->for_ramps, COUNT_OF(set->for_ramps), instruction);
        plan->shortcuts[site] = for_ramps ? for_ramps : plan->vectors[site];
        if (plan->notes_reads && instruction->op == OP_LOAD && !is_private(instruction)) {
            plan->loads[site] = plan->shortcuts[site];
            plan->shortcuts[site] = reads_note_and_load;
        }
        if (!instruction->guard && op_facts[instruction->op].class != CLASS_WARP)
            plan->straight[site] = plan->shortcuts[site];
    }
}

static uint8_t *invented_byte(struct plan *plan, uint64_t address)
{
    struct page *page = table_get(&plan->variables.pages, page_of(address));
    return (page ? page : memory_add(&plan->variables, page_of(address), NULL))->bytes + offset_in_page(address);
}

static void fill_invented(struct plan *plan, const struct symbol *symbol, uint64_t address)
{
    for (uint64_t offset = 0; offset < symbol->size; offset++)
        *invented_byte(plan, address + offset) = symbol->initial[offset];
    for (size_t i = 0; i < symbol->relocation_count; i++) {
        uint64_t value;
        memcpy(&value, symbol->initial + symbol->relocations[i].offset, sizeof value);
        value += plan->symbol_addresses[symbol->relocations[i].symbol];
        for (unsigned byte = 0; byte < sizeof value; byte++)
            *invented_byte(plan, address + symbol->relocations[i].offset + byte) = (uint8_t)(value >> 8 * byte);
    }
}

// The GPU's address of a function shows in the tables that were initialised with it.
static void learn_functions(struct plan *plan, const struct symbol *table, uint64_t address)
{
    for (size_t i = 0; i < table->relocation_count; i++) {
        struct symbol *target = &plan->kernel->symbols.items[table->relocations[i].symbol];
        uint64_t at = address + table->relocations[i].offset, value;
        const uint8_t *page = target->entry != NO_SITE && at % sizeof value == 0 ? plan_page(plan, page_of(at)) : NULL;
        if (!page || !snapshot_keep_range(plan->request->snapshot, at, sizeof value))
            continue;
        memcpy(&value, page + offset_in_page(at), sizeof value);
        *table_at(&plan->functions, value) = target;
    }
}

static void place_symbols(struct plan *plan)
{
    const struct kernel *kernel = plan->kernel;
    uint64_t start = (uint64_t)WINDOW_VARIABLES << 32, next = start + WORKSPACE_BYTES;
    if (plan->request->launch->cooperative)
        invented_byte(plan, start); // the grid barrier's counter starts at 0
    plan->symbol_addresses = allocate(kernel->symbols.count, sizeof *plan->symbol_addresses);
    for (size_t i = 0; i < kernel->symbols.count; i++) {
        const struct symbol *symbol = &kernel->symbols.items[i];
        uint64_t *address = &plan->symbol_addresses[i];
        *address = symbol->entry != NO_SITE ? (uint64_t)WINDOW_FUNCTION << 32 | i
                                            : snapshot_symbol(plan->request->snapshot, symbol->name);
        // The driver hides string literals and other constants of the compiler's. Their initial bytes are their
        // content.
        if (!*address && next - start + symbol->size <= MAX_INVENTED_BYTES) {
            *address = next;
            next += page_of(symbol->size) + PAGE_BYTES;
        }
    }
    for (size_t i = 0; i < kernel->symbols.count; i++) {
        const struct symbol *symbol = &kernel->symbols.items[i];
        if (!is_invented_address(plan->symbol_addresses[i]))
            learn_functions(plan, symbol, plan->symbol_addresses[i]);
        else if (symbol->initial)
            fill_invented(plan, symbol, plan->symbol_addresses[i]);
    }
}

const char *plan_make(struct plan *plan, const struct replay_request *request)
{
    const struct launch *launch = request->launch;
    const struct kernel *kernel = request->kernel;
    *plan = (struct plan){.request = request, .kernel = kernel};
    if (kernel->problem)
        return kernel->problem;
    for (unsigned axis = 0; axis < 3; axis++)
        if (!launch->grid[axis] || launch->grid[axis] > (axis ? UINT16_MAX : INT32_MAX) || !launch->block[axis] ||
            launch->block[axis] > MAX_THREADS)
            return "the launch has an invalid shape";
    plan->threads = (uint32_t)launch_block_threads(launch);
    if (plan->threads > MAX_THREADS || launch->dynamic_shared_size > MAX_SHARED_BYTES)
        return "the launch has an invalid shape";
    if (launch->parameters_size < kernel->parameter_size)
        return "the launch has fewer argument bytes than the kernel's code reads";
    if (kernel->overaligned && launch->device &&
        target_of(launch->device->architecture).parameters != target_of(kernel->architecture).parameters)
        return "the kernel's parameters are aligned as on another architecture";
    const char *problem = plan_clusters(plan);
    if (problem)
        return problem;
    memcpy(plan->block_size, launch->block, sizeof plan->block_size);
    plan->warps = (plan->threads + WARP_SIZE - 1) / WARP_SIZE;
    plan->stride = plan->warps * WARP_SIZE;
    for (uint32_t warp = 0; warp < plan->warps; warp++)
        plan->all_lanes[warp] = UINT32_MAX >> (warp + 1 < plan->warps ? 0 : plan->stride - plan->threads);
    plan->shared_size = kernel->shared_size + launch->dynamic_shared_size;
    plan->in_sequence = request->observer || request->schedule != SCHEDULE_TOGETHER || kernel_communicates(kernel);
    for (unsigned axis = 0, period = 1; axis < 3; period *= launch->block[axis++]) {
        plan->thread_positions[axis] = allocate_aligned(plan->stride * sizeof(uint32_t));
        for (uint32_t lane = 0; lane < plan->threads; lane++)
            plan->thread_positions[axis][lane] = lane / period % launch->block[axis];
    }
    plan->notes_reads = request->keeps_reads || request->lists_reads || snapshot_is_trimmed(request->snapshot);
    plan->hides_tickets =
        !request->live && request->block_count < launch_block_count(launch) && kernel_is_asynchronous(kernel);
    choose_handlers(plan);
    place_symbols(plan);
    return NULL;
}

void plan_release(struct plan *plan)
{
    for (unsigned axis = 0; axis < 3; axis++)
        free(plan->thread_positions[axis]);
    free(plan->clusters);
    free(plan->shortcuts);
    free(plan->symbol_addresses);
    memory_release(&plan->variables);
    table_release(&plan->functions);
}
