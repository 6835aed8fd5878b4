// Lowers a function's lines, each by the row of its opcode.
#include "kernel/sass/lowering.h"

#include <stdlib.h>
#include <string.h>

enum { STACK_POINTER = FIRST_REGISTER + 1 };

static const struct opcode *const opcode_tables[] = {sass_integer_opcodes,       sass_logic_opcodes,
                                                     sass_float_opcodes,         sass_memory_opcodes,
                                                     sass_control_opcodes,       sass_conversion_opcodes,
                                                     sass_warp_opcodes,          sass_matrix_opcodes,
                                                     sass_tile_opcodes,          sass_async_opcodes,
                                                     sass_exact_product_opcodes, sass_texture_opcodes,
                                                     sass_tensor_memory_opcodes, NULL};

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
    const struct sass_operand *end = operands + lowering->line.count;
    // From sm_100 on, carries that go nowhere are printed too.
    while (end - operands > 2 && operands[1].kind == SASS_PREDICATE)
        operands++;
    bool by_number = end - operands >= 3 && operands[2].kind == SASS_NUMBER;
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
    memcpy(&line->immediate, lowering->bytes + offset + 4, sizeof line->immediate);
    const struct piece *piece = sass_piece_at(lowering, offset);
    const struct location *call = lowering->instance->location;
    lowering->location = call ? *call : cubin_location(lowering->cubin, piece->function->text, offset - piece->start);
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
    lowering->variant = opcode ? opcode->variant : 0;
    lowering->guard = guard.cell;
    lowering->guard_negated = guard.inverted;
    lowering->chooses_shape = sass_scales_shape(lowering);
    note_frame(lowering);
    lowering->relocation = lowering->relocations[index];
    if (opcode && !sass_lower_patched_move(lowering))
        opcode->lower(lowering);
    if (lowering->relocation.symbol)
        sass_refuse(lowering, "the loader patches the machine code in a way that replay does not know");
    if (!opcode || !is_used_up(lowering))
        sass_refuse(lowering, NULL);
    if (lowering->refusal)
        stop_at_line(lowering, guard);
    sass_commit(lowering);
}

void sass_lower_function(struct lowering *lowering, uint32_t first, uint32_t end, const struct location *location)
{
    struct instance instance = {.caller = lowering->instance, .first = first, .end = end, .location = location};
    struct sass_line call = lowering->line;
    uint32_t call_offset = lowering->offset, call_site = lowering->first_site;
    size_t next = lowering->next;
    struct cubin_relocation relocation = lowering->relocation;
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
    lowering->relocation = relocation;
    lowering->refusal = NULL;
    lowering->guard = CELL_ZERO;
    lowering->guard_negated = false;
    lowering->active = NONE;
}
