// Emits the instructions of one line.
#include "kernel/ir/passes.h"
#include "kernel/sass/lowering.h"

#include <string.h>

void sass_refuse(struct lowering *lowering, const char *reason)
{
    const struct sass_line *line = &lowering->line;
    size_t guard = *line->text == '@' ? strcspn(line->text, " \n") + 1 : 0;
    const char *name = line->text + MIN(guard, line->size);
    if (!lowering->refusal)
        lowering->refusal = reason ? reason
                                   : arena_format(&lowering->kernel->arena, "replay does not know the instruction %.*s",
                                                  (int)strcspn(name, " \n"), name);
}

bool sass_take(struct lowering *lowering, const char *modifier)
{
    size_t size = strlen(modifier);
    for (char *at = lowering->line.modifiers; (at = strchr(at, '.')); at++)
        if (strcspn(at + 1, ". ") == size && !strncmp(at + 1, modifier, size)) {
            memset(at, ' ', size + 1);
            return true;
        }
    return false;
}

void sass_ignore_rest(struct lowering *lowering)
{
    *lowering->line.modifiers = 0;
    lowering->line.count = lowering->next;
}

int sass_take_one_of(struct lowering *lowering, const char *const *modifiers)
{
    for (int i = 0; modifiers[i]; i++)
        if (sass_take(lowering, modifiers[i]))
            return i;
    return -1;
}

struct operand sass_constant(struct lowering *lowering, uint64_t bits)
{
    return build_constant(BUILDER(lowering), bits);
}

bool sass_is(const struct lowering *lowering, struct operand value, uint64_t bits)
{
    uint64_t held;
    return kernel_constant(lowering->kernel, value, &held) && held == bits;
}

uint32_t sass_emit(struct lowering *lowering, struct instruction instruction)
{
    return build_instruction(BUILDER(lowering), instruction);
}

// The source that an integer operation hands on unchanged, or NULL.
static const struct operand *identity(const struct lowering *lowering, const struct instruction *instruction)
{
    const struct operand *sources = instruction->sources;
    uint64_t neutral = 0, choice;
    if (instruction->op == OP_SELECT)
        return kernel_constant(lowering->kernel, sources[2], &choice) ? &sources[!choice] : NULL;
    if (type_is_float(instruction->type) || instruction->flags)
        return NULL;
    switch (instruction->op) {
    case OP_SUBTRACT:
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT: return sass_is(lowering, sources[1], 0) ? &sources[0] : NULL;
    case OP_AND: neutral = type_truncate(instruction->type, UINT64_MAX); break;
    case OP_MULTIPLY: neutral = 1; break;
    case OP_ADD:
    case OP_OR:
    case OP_XOR: break;
    default: return NULL;
    }
    return sass_is(lowering, sources[0], neutral)   ? &sources[1]
           : sass_is(lowering, sources[1], neutral) ? &sources[0]
                                                    : NULL;
}

struct operand sass_value(struct lowering *lowering, struct instruction instruction)
{
    const struct operand *same = identity(lowering, &instruction);
    return same ? *same : build_value(BUILDER(lowering), instruction);
}

struct operand sass_compare(struct lowering *lowering, enum type type, unsigned relations, struct operand a,
                            struct operand b)
{
    return sass_value(lowering, COMPARISON(relations, type, a, b));
}

struct operand sass_permute(struct lowering *lowering, struct operand a, struct operand b, uint32_t selector)
{
    return COMPUTE(lowering, PERMUTE, TYPE_U32, a, b, sass_constant(lowering, selector));
}

struct operand sass_not(struct lowering *lowering, struct operand predicate)
{
    if (sass_is(lowering, predicate, 1))
        return NONE;
    return COMPUTE(lowering, XOR, TYPE_PRED, predicate, sass_constant(lowering, 1));
}

void sass_guard_also(struct lowering *lowering, struct operand predicate)
{
    if (sass_is(lowering, predicate, 1))
        return;
    struct operand guard = {lowering->guard, CELL_ZERO};
    bool negated = lowering->guard_negated;
    // What the line has computed so far is undefined in the lanes that the old guard holds back.
    lowering->guard = CELL_ZERO;
    lowering->guard_negated = false;
    if (guard.low)
        predicate = COMPUTE(lowering, SELECT, TYPE_PRED, negated ? NONE : predicate, negated ? predicate : NONE, guard);
    lowering->guard = predicate.low ? predicate.low : sass_constant(lowering, 1).low;
    lowering->guard_negated = !predicate.low;
}

void sass_set(struct lowering *lowering, cell to, struct operand value)
{
    if (to && lowering->pending_count < MAX_PENDING && to < MACHINE_CELLS)
        lowering->pending[lowering->pending_count++] = (struct pending){to, value.low};
    else if (to)
        sass_refuse(lowering, NULL);
}

void sass_set_typed(struct lowering *lowering, cell to, enum type type, struct operand value)
{
    sass_set(lowering, to, low_word(value));
    if (type_bits(type) == 64)
        sass_set(lowering, to ? to + 1 : to, high_word(value));
}

// Lets the instruction that made a result write it straight to its register, unless something later is in the way.
static bool write_directly(struct lowering *lowering, const struct pending *result)
{
    for (const struct pending *other = lowering->pending; other < lowering->pending + lowering->pending_count; other++)
        if (other != result && (other->from == result->to || other->from == result->from))
            return false;
    if (result->from < MACHINE_CELLS || (result->to == lowering->guard && lowering->pending_count > 1))
        return false;
    for (size_t site = lowering->kernel->code.count; site-- > lowering->first_site;) {
        struct instruction *instruction = &lowering->kernel->code.items[site];
        for (unsigned i = READ_CELLS; i < ALL_CELLS; i++) {
            cell *written = cell_at(instruction, i);
            if (*written == result->from && instruction->guard == lowering->guard) {
                *written = result->to;
                return true;
            }
        }
        if (instruction_reads(instruction, result->to) || instruction_reads(instruction, result->from))
            return false;
    }
    return false;
}

static void move(struct lowering *lowering, cell to, cell from)
{
    enum type type = to >= FIRST_PREDICATE && to < FIRST_CONVERGENCE ? TYPE_PRED : TYPE_U32;
    if (to != from)
        sass_emit(lowering,
                  (struct instruction){
                      .op = OP_MOVE, .type = type, .results = {{to, CELL_ZERO}}, .sources = {{from, CELL_ZERO}}});
}

void sass_commit(struct lowering *lowering)
{
    struct pending *pending = lowering->pending;
    size_t count = lowering->pending_count;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits;
        bool fixed =
            !lowering->guard && kernel_constant(lowering->kernel, (struct operand){pending[i].from, CELL_ZERO}, &bits);
        lowering->known[pending[i].to] = fixed ? (struct known){KNOWN_NUMBER, (uint32_t)bits} : (struct known){0};
        if (lowering->symbol)
            lowering->known[pending[i].to] = (struct known){KNOWN_SYMBOL, lowering->symbol};
        if (lowering->chooses_shape)
            lowering->known[pending[i].to] = (struct known){KNOWN_SHAPE, 0};
        // A register that is both a result and another result's value is read first.
        for (size_t k = 0; k < count; k++)
            if (k != i && pending[i].from == pending[k].to) {
                cell copy = kernel_new_cells(lowering->kernel, TYPE_U32).low;
                move(lowering, copy, pending[i].from);
                pending[i].from = copy;
            }
    }
    bool written[MAX_PENDING];
    for (size_t i = 0; i < count; i++)
        written[i] = write_directly(lowering, &pending[i]);
    // The guard changes last.
    for (size_t i = 0; i < 2 * count; i++)
        if (!written[i % count] && (pending[i % count].to == lowering->guard) == (i >= count))
            move(lowering, pending[i % count].to, pending[i % count].from);
    lowering->pending_count = 0;
}
