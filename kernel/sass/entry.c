// From a cubin's function to a kernel: disassemble it, lower each line, and tidy up.
#include "kernel/image/disassembler.h"
#include "kernel/sass/lowering.h"

#include <stdlib.h>
#include <string.h>

enum { SHARED_ALIGNMENT = 128, STACK_ALIGNMENT = 16 };

// The offsets of the shape differ only in their last digit.
static bool reads_cluster_shape(struct lowering *lowering, const char *disassembly)
{
    const struct launch_bank *bank = lowering->target.bank;
    return bank->has_clusters &&
           (strstr(disassembly, arena_format(&lowering->arena, "c[0x0][%#x]", bank->has_clusters)) ||
            strstr(disassembly, arena_format(&lowering->arena, "c[0x0][%#x", bank->cluster_size / 16)) ||
            strstr(disassembly, "SR_CgaSize"));
}

static bool split_lines(struct lowering *lowering, const char *disassembly)
{
    size_t count = lowering->size / SASS_BYTES;
    lowering->origin = strtoull(disassembly, NULL, 16);
    lowering->texts = arena_allocate(&lowering->arena, count + 1, sizeof *lowering->texts);
    const char *at = disassembly;
    for (size_t i = 0; i <= count; i++) {
        if (!(at = strchr(at, '\n')))
            return false;
        lowering->texts[i] = ++at;
    }
    lowering->names_members = strstr(disassembly, "WARPSYNC ") || strstr(disassembly, "WARPSYNC.E") ||
                              strstr(disassembly, "WARPSYNC.C") || strstr(disassembly, "BRA.DIV") ||
                              strstr(disassembly, "BRA.CONV");
    lowering->stores_shared = strstr(disassembly, "STS") || strstr(disassembly, "ATOMS") || strstr(disassembly, "ST.E");
    lowering->knows_clusters = strstr(disassembly, "UCGABAR") || strstr(disassembly, "SYNCS") ||
                               strstr(disassembly, "GMMA") || strstr(disassembly, "UTC") ||
                               reads_cluster_shape(lowering, disassembly);
    return !*at;
}

// From sm_100 on, a division of 64-bit integers may come twice: for uniform registers, then for ordinary ones. The
// second has no symbol, and takes the room up to the next function.
static void add_nameless_divisions(struct lowering *lowering, uint64_t end)
{
    for (size_t i = lowering->functions.count; i--;) {
        struct cubin_symbol twin = lowering->functions.items[i];
        if (!strstr(twin.name, "$__cuda_sm20_") || (!strstr(twin.name, "_u64") && !strstr(twin.name, "_s64")))
            continue;
        twin.offset += twin.size;
        twin.size = end - twin.offset;
        LIST_EACH(other, lowering->functions)
            twin.size = other->offset >= twin.offset ? MIN(twin.size, other->offset - twin.offset) : twin.size;
        if (twin.size)
            LIST_ADD(lowering->functions, twin);
    }
}

// Returns where the kernel's own code ends, and the functions that it calls start.
static uint32_t read_layout(struct lowering *lowering)
{
    const struct cubin *cubin = lowering->cubin;
    const struct cubin_function *function = lowering->function;
    struct kernel *kernel = lowering->kernel;
    uint64_t bank_size = cubin_section(cubin, function->banks[0])->header.sh_size,
             own_size = lowering->pieces.items->size, end = own_size;
    uint64_t shared = MAX(cubin_section(cubin, function->shared)->header.sh_size, lowering->target.reserved_shared);
    kernel->parameter_size =
        (uint32_t)MIN(bank_size - MIN(bank_size, lowering->target.parameters), MAX_PARAMETER_BYTES);
    kernel->shared_size =
        (uint32_t)(MIN(shared, MAX_SHARED_BYTES) + SHARED_ALIGNMENT - 1) / SHARED_ALIGNMENT * SHARED_ALIGNMENT;
    lowering->relocations =
        arena_allocate(&lowering->arena, lowering->size / SASS_BYTES, sizeof *lowering->relocations);
    lowering->entered = arena_allocate(&lowering->arena, lowering->size / SASS_BYTES, sizeof(bool));
    struct cubin_relocation relocation;
    LIST_EACH(piece, lowering->pieces)
        for (size_t i = 0; cubin_relocation(cubin, piece->function->text, i, &relocation); i++)
            if (relocation.offset < piece->size)
                lowering->relocations[(piece->start + relocation.offset) / SASS_BYTES] = relocation;
    struct cubin_symbol symbol;
    for (size_t i = 0; cubin_symbol(cubin, i, &symbol); i++)
        if (symbol.section == function->text && symbol.type == STT_FUNC && symbol.offset && symbol.offset < own_size &&
            symbol.size <= own_size - symbol.offset && (symbol.offset | symbol.size) % SASS_BYTES == 0) {
            LIST_ADD(lowering->functions, symbol);
            end = MIN(end, symbol.offset);
        }
    add_nameless_divisions(lowering, own_size);
    return (uint32_t)end;
}

static void lower_kernel(struct lowering *lowering)
{
    struct kernel *kernel = lowering->kernel;
    uint32_t end = read_layout(lowering);
    kernel->cell_count = MACHINE_CELLS;
    lowering->line.text = "";
    lowering->stack_top =
        sass_value(lowering, (struct instruction){.op = OP_MOVE, .type = TYPE_U32, .flags = FLAG_LAYOUT}).low;
    sass_set(lowering, CELL_MEMBERS, sass_constant(lowering, UINT32_MAX));
    sass_commit(lowering);
    sass_prepare_allocations(lowering);
    sass_lower_function(lowering, 0, end, NULL);
    sass_emit(lowering, (struct instruction){.op = OP_EXIT});
    uint32_t stack_size =
        (uint32_t)(MIN(lowering->stack_size, MAX_LOCAL_BYTES) / STACK_ALIGNMENT + 1) * STACK_ALIGNMENT;
    struct operand top = sass_constant(lowering, stack_size);
    kernel->local_size = stack_size;
    kernel->code.items[0].sources[0] = top;
    if (is_too_large(kernel)) {
        kernel->problem = "the kernel's machine code is too large";
        return;
    }
    if (kernel_obstacle(kernel))
        sass_outline_hidden_code(kernel);
    sass_split_registers(kernel);
    sass_propagate_constants(kernel);
    sass_lift_divisions(lowering);
    sass_drop_dead_code(kernel);
    sass_lift_idioms(lowering);
    sass_drop_dead_code(kernel);
}

// NULL, or why launches of this shape cannot be replayed.
static const char *take_shape(struct kernel *kernel, struct cubin_shape shape)
{
    uint64_t threads = 1;
    kernel->release = shape.release;
    for (unsigned axis = 0; axis < 3; axis++) {
        if (shape.grid_of_clusters && shape.cluster[axis] > 1)
            return "a grid that counts clusters, and not blocks, is not supported";
        kernel->cluster[axis] = shape.cluster[axis];
        threads *= MIN(shape.block[axis], MAX_BLOCK_THREADS + 1);
    }
    if (threads > MAX_BLOCK_THREADS)
        return "the kernel requires a block size that no GPU has";
    if (threads)
        memcpy(kernel->block, shape.block, sizeof kernel->block);
    return NULL;
}

static struct machine_code code_of(const struct cubin *cubin, const struct cubin_function *function)
{
    const struct section *text = cubin_section(cubin, function->text);
    return (struct machine_code){text->bytes, MIN(text->size / SASS_BYTES, MAX_SITES) * SASS_BYTES,
                                 function->disassembly};
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; (text = strchr(text, '\n')); text++)
        count++;
    return count;
}

struct kernel *sass_kernel(const struct cubin *cubin, const char *name, const char *disassembly)
{
    struct kernel *kernel = allocate(1, sizeof *kernel);
    struct lowering lowering = {.kernel = kernel,
                                .cubin = cubin,
                                .function = cubin_function(cubin, name),
                                .target = target_of(cubin->code.architecture)};
    kernel->name = arena_text(&kernel->arena, name);
    kernel->architecture = cubin->code.architecture;
    kernel->machine_code = true;
    if (!lowering.target.machine) {
        kernel->problem =
            arena_format(&kernel->arena, "the kernel has only machine code, and replay does not know that of sm_%u",
                         kernel->architecture);
        return kernel;
    }
    kernel->unproved = !lowering.target.confirmed;
    struct machine_code code = code_of(cubin, lowering.function);
    // A capture's disassembly may be of the kernel's own section alone.
    code.bytes = lowering.bytes =
        sass_link(&lowering, disassembly && count_lines(disassembly) <= code.size / SASS_BYTES + 1);
    code.disassembly = disassembly                  ? arena_text(&kernel->arena, disassembly)
                       : code.size == lowering.size ? code.disassembly
                                                    : NULL;
    code.size = lowering.size;
    if (!code.disassembly)
        kernel->problem =
            cubin->problem ? cubin->problem : disassemble_cached(&kernel->arena, lowering.target.machine, &code);
    kernel->disassembly = code.disassembly;
    if (!kernel->problem && !split_lines(&lowering, code.disassembly))
        kernel->problem = "the disassembly does not fit the kernel's machine code";
    if (!kernel->problem)
        lower_kernel(&lowering);
    if (!kernel->problem)
        kernel->problem = take_shape(kernel, cubin_shape(cubin, lowering.function));
    free(lowering.functions.items);
    free(lowering.pieces.items);
    free(lowering.slots.items);
    free(lowering.slow_paths.items);
    table_release(&lowering.constants);
    table_release(&lowering.symbols);
    arena_release(&lowering.arena);
    return kernel;
}

void sass_disassemble_all(struct cubin *cubin)
{
    const char *machine = target_of(cubin->code.architecture).machine;
    size_t count = cubin->functions.entries.count;
    struct machine_code *pieces = arena_allocate(&cubin->arena, count, sizeof *pieces);
    for (size_t i = 0; i < count; i++)
        pieces[i] = code_of(cubin, cubin->functions.entries.items[i].value);
    cubin->problem = machine && count ? disassemble(&cubin->arena, machine, pieces, count) : NULL;
    for (size_t i = 0; i < count; i++)
        ((struct cubin_function *)cubin->functions.entries.items[i].value)->disassembly = pieces[i].disassembly;
}

void sass_disassemble_some(const struct named_function *functions, size_t count)
{
    const char *machine = count ? target_of(functions->cubin->code.architecture).machine : NULL;
    struct arena arena = {0};
    struct machine_code *pieces = arena_allocate(&arena, count, sizeof *pieces);
    for (size_t i = 0; i < count; i++)
        pieces[i] = code_of(functions[i].cubin, cubin_function(functions[i].cubin, functions[i].name));
    if (machine && !disassemble(&arena, machine, pieces, count))
        for (size_t i = 0; i < count; i++)
            cubin_function(functions[i].cubin, functions[i].name)->disassembly =
                arena_text(&functions[i].cubin->arena, pieces[i].disassembly);
    arena_release(&arena);
}
