// From a cubin's function to a kernel: disassemble it, lower each line, and tidy up.
#include "kernel/image/disassembler.h"
#include "kernel/program.h"
#include "kernel/sass/lowering.h"

#include <stdlib.h>
#include <string.h>

enum { SHARED_ALIGNMENT = 128, STACK_ALIGNMENT = 16, STACK_POINTER = FIRST_REGISTER + 1 };

static const struct machine machines[] = {
    {"SM80", 80, false, 0x160, 0x118, 0x8c, 0},
    {"SM86", 86, false, 0x160, 0x118, 0x8c, 0},
    {"SM89", 89, false, 0x160, 0x118, 0x8c, 0},
    {"SM90a", 90, true, 0x210, 0x208, 0x44, 0x400},
};

static const struct opcode *const opcode_tables[] = {
    sass_integer_opcodes,    sass_float_opcodes, sass_memory_opcodes, sass_control_opcodes,
    sass_conversion_opcodes, sass_warp_opcodes,  sass_matrix_opcodes, NULL};

static const struct machine *machine_of(const struct cubin *cubin)
{
    for (size_t i = 0; i < COUNT_OF(machines); i++)
        if (machines[i].architecture == cubin->code.architecture)
            return &machines[i];
    return NULL;
}

// A uniform instruction is the ordinary one, run once for the warp.
static const struct opcode *opcode_named(const char *name)
{
    for (size_t i = 0; opcode_tables[i]; i++)
        for (const struct opcode *row = opcode_tables[i]; row->name; row++)
            if (*row->name == *name && !strcmp(row->name, name))
                return row;
    return *name == 'U' ? opcode_named(name + 1) : NULL;
}

static bool is_used_up(const struct lowering *lowering)
{
    const struct sass_line *line = &lowering->line;
    for (const struct sass_operand *operand = line->operands; operand < line->operands + line->count; operand++)
        if (operand->negated || operand->absolute || operand->inverted || *operand->word)
            return false;
    return lowering->next == line->count && !strchr(line->modifiers, '.');
}

// The stack is as deep as all the frames that the code makes.
static void note_frame(struct lowering *lowering)
{
    const struct sass_operand *operands = lowering->line.operands;
    if (lowering->line.count < 2 || operands[0].cell != STACK_POINTER || operands[0].kind != SASS_REGISTER)
        return;
    bool by_number = lowering->line.count >= 3 && operands[2].kind == SASS_NUMBER;
    if (by_number && (int32_t)operands[2].number < 0)
        lowering->stack_size += (uint32_t) - (int64_t)(int32_t)operands[2].number;
    // The kernel's first line loads the stack pointer from a constant bank.
    lowering->kernel->stack_may_grow |= lowering->offset && !(by_number && operands[1].cell == STACK_POINTER);
}

// Puts an OP_STOP in place of the line's first site, and leaves the rest unreachable.
static void stop_at_line(struct lowering *lowering, struct sass_operand guard)
{
    struct kernel *kernel = lowering->kernel;
    uint32_t after = sass_emit(lowering, (struct instruction){.op = OP_MOVE, .type = TYPE_U32}) + 1;
    for (uint32_t site = lowering->first_site; site < after; site++) {
        struct instruction *instruction = &kernel->code.items[site];
        *instruction = (struct instruction){.op = OP_STOP,
                                            .guard = guard.cell,
                                            .guard_negated = guard.cell && guard.inverted,
                                            .immediate = instruction->immediate};
        kernel->sites.items[site].text = lowering->refusal;
        kernel->sites.items[site].text_size = (uint32_t)strlen(lowering->refusal);
    }
    lowering->pending_count = 0;
}

static void lower_line(struct lowering *lowering, uint32_t offset)
{
    size_t index = offset / SASS_BYTES;
    struct sass_line *line = &lowering->line;
    const char *text = lowering->texts[index];
    *line = (struct sass_line){.text = text, .size = (uint32_t)(lowering->texts[index + 1] - text - 1)};
    memcpy(&line->immediate, cubin_section(lowering->cubin, lowering->function->text)->bytes + offset + 4,
           sizeof line->immediate);
    const struct location *call = lowering->instance->location;
    lowering->location = call ? *call : cubin_location(lowering->cubin, lowering->function->text, offset);
    lowering->offset = offset;
    lowering->first_site = (uint32_t)lowering->kernel->code.count;
    lowering->next = lowering->symbol = 0;
    lowering->refusal = NULL;
    if (lowering->entered[index]) {
        memset(lowering->known, 0, sizeof lowering->known);
        lowering->active = NONE;
    }

    const struct opcode *opcode = sass_line_read(line) ? opcode_named(line->opcode) : NULL;
    struct sass_operand guard = line->guard;
    if (!guard.cell && guard.inverted)
        return;
    lowering->guard = guard.cell;
    lowering->guard_negated = guard.inverted;
    note_frame(lowering);
    if (lowering->relocated[index])
        sass_refuse(lowering, "the machine code is patched when it is loaded, as after -rdc or -G");
    else if (opcode)
        opcode->lower(lowering, opcode->variant);
    if (!opcode || !is_used_up(lowering))
        sass_refuse(lowering, NULL);
    if (lowering->refusal)
        stop_at_line(lowering, guard);
    sass_commit(lowering);
}

static bool is_too_large(const struct kernel *kernel)
{
    return kernel->code.count > MAX_SITES / 2 || kernel->cell_count > MAX_CELLS / 2;
}

void sass_lower_function(struct lowering *lowering, uint32_t first, uint32_t end, const struct location *location)
{
    struct instance instance = {.caller = lowering->instance, .first = first, .end = end, .location = location};
    struct sass_line call = lowering->line;
    uint32_t call_offset = lowering->offset, call_site = lowering->first_site;
    size_t next = lowering->next;
    instance.sites = allocate((end - first) / SASS_BYTES + 1, sizeof *instance.sites);
    lowering->instance = &instance;
    for (uint32_t offset = first; offset < end && !is_too_large(lowering->kernel); offset += SASS_BYTES) {
        instance.sites[(offset - first) / SASS_BYTES] = (uint32_t)lowering->kernel->code.count;
        lower_line(lowering, offset);
    }
    sass_close_instance(lowering, &instance);
    free(instance.sites);
    lowering->instance = instance.caller;
    lowering->line = call;
    lowering->offset = call_offset;
    lowering->first_site = call_site;
    lowering->next = next;
    lowering->refusal = NULL;
    lowering->guard = CELL_ZERO;
    lowering->guard_negated = false;
    lowering->active = NONE;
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
    return !*at;
}

// Returns where the kernel's own code ends, and the functions that it calls start.
static uint32_t read_layout(struct lowering *lowering)
{
    const struct cubin *cubin = lowering->cubin;
    const struct cubin_function *function = lowering->function;
    struct kernel *kernel = lowering->kernel;
    uint64_t bank_size = cubin_section(cubin, function->banks[0])->header.sh_size, end = lowering->size;
    uint64_t shared = MAX(cubin_section(cubin, function->shared)->header.sh_size, lowering->machine->reserved_shared);
    kernel->parameter_size =
        (uint32_t)MIN(bank_size - MIN(bank_size, lowering->machine->parameters), MAX_PARAMETER_BYTES);
    kernel->shared_size =
        (uint32_t)(MIN(shared, MAX_SHARED_BYTES) + SHARED_ALIGNMENT - 1) / SHARED_ALIGNMENT * SHARED_ALIGNMENT;
    lowering->relocated = arena_allocate(&lowering->arena, lowering->size / SASS_BYTES, sizeof(bool));
    lowering->entered = arena_allocate(&lowering->arena, lowering->size / SASS_BYTES, sizeof(bool));
    struct cubin_relocation relocation;
    for (size_t i = 0; cubin_relocation(cubin, function->text, i, &relocation); i++)
        if (relocation.offset < lowering->size)
            lowering->relocated[relocation.offset / SASS_BYTES] = true;
    struct cubin_symbol symbol;
    for (size_t i = 0; cubin_symbol(cubin, i, &symbol); i++)
        if (symbol.section == function->text && symbol.type == STT_FUNC && symbol.offset &&
            symbol.offset < lowering->size && symbol.size <= lowering->size - symbol.offset &&
            (symbol.offset | symbol.size) % SASS_BYTES == 0) {
            LIST_ADD(lowering->functions, symbol);
            end = MIN(end, symbol.offset);
        }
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
    kernel_finish(kernel);
}

static struct machine_code code_of(const struct cubin *cubin, const struct cubin_function *function)
{
    const struct section *text = cubin_section(cubin, function->text);
    return (struct machine_code){text->bytes, MIN(text->size / SASS_BYTES, MAX_SITES) * SASS_BYTES,
                                 function->disassembly};
}

struct kernel *sass_kernel(const struct cubin *cubin, const char *name, const char *disassembly)
{
    struct kernel *kernel = allocate(1, sizeof *kernel);
    struct lowering lowering = {
        .kernel = kernel, .cubin = cubin, .function = cubin_function(cubin, name), .machine = machine_of(cubin)};
    struct machine_code code = code_of(cubin, lowering.function);
    kernel->name = arena_text(&kernel->arena, name);
    kernel->architecture = cubin->code.architecture;
    kernel->machine_code = true;
    if (!lowering.machine) {
        kernel->problem =
            arena_format(&kernel->arena, "the kernel has only machine code, and replay does not know that of sm_%u",
                         kernel->architecture);
        return kernel;
    }
    kernel->unproved = !lowering.machine->proved;
    code.disassembly = disassembly ? arena_text(&kernel->arena, disassembly) : code.disassembly;
    if (!code.disassembly)
        kernel->problem =
            cubin->problem ? cubin->problem : disassemble_cached(&kernel->arena, lowering.machine->name, &code);
    kernel->disassembly = code.disassembly;
    lowering.size = (uint32_t)code.size;
    if (!kernel->problem && !split_lines(&lowering, code.disassembly))
        kernel->problem = "the disassembly does not fit the kernel's machine code";
    if (!kernel->problem)
        lower_kernel(&lowering);
    free(lowering.functions.items);
    free(lowering.slow_paths.items);
    table_release(&lowering.constants);
    table_release(&lowering.symbols);
    arena_release(&lowering.arena);
    return kernel;
}

void sass_disassemble_all(struct cubin *cubin)
{
    const struct machine *machine = machine_of(cubin);
    size_t count = cubin->functions.entries.count;
    struct machine_code *pieces = arena_allocate(&cubin->arena, count, sizeof *pieces);
    for (size_t i = 0; i < count; i++)
        pieces[i] = code_of(cubin, cubin->functions.entries.items[i].value);
    cubin->problem = machine && count ? disassemble(&cubin->arena, machine->name, pieces, count) : NULL;
    for (size_t i = 0; i < count; i++)
        ((struct cubin_function *)cubin->functions.entries.items[i].value)->disassembly = pieces[i].disassembly;
}
