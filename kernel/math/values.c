#include "kernel/math/values.h"

#include "base/table.h"
#include "kernel/math/reaching.h"

#include <stdlib.h>

// Beyond this an address is a value of its own, which can only keep a call from being recognised.
enum { COPY_CHAIN = 64 };

// A key for the slot of a frame that an access touches: a register that is set once, and an offset. 0 for others.
static uint64_t slot_of(const struct values *values, const struct usage *usage, uint32_t site)
{
    const struct instruction *code = values->kernel->code.items;
    cell base = code[site].sources[0].low;
    uint64_t offset = (uint64_t)code[site].immediate, step;
    for (unsigned hops = 0; hops < COPY_CHAIN && usage[base].writes == 1 && usage[base].writer < site; hops++) {
        const struct instruction *writer = &code[site = usage[base].writer];
        if (values->stored[site] != NO_SITE)
            base = code[values->stored[site]].sources[1].low;
        else if (writer->op == OP_MOVE && writer->results[0].low == base)
            base = writer->sources[0].low;
        else if (writer->op == OP_ADD && kernel_constant(values->kernel, writer->sources[1], &step))
            base = writer->sources[0].low, offset += step;
        else
            break;
    }
    return usage[base].writes > 1 ? 0 : hash_pair(base, (uint32_t)offset);
}

static void forward_stores(struct values *values, const struct usage *usage)
{
    struct table latest = {0};
    const struct instruction *code = values->kernel->code.items;
    for (uint32_t site = 0; site < values->kernel->code.count; site++) {
        const struct instruction *access = &code[site];
        values->stored[site] = NO_SITE;
        bool in_frame = access->space == SPACE_LOCAL || (access->space == SPACE_GENERIC && values->kernel->unoptimised);
        if (op_facts[access->op].class != CLASS_MEMORY || !in_frame)
            continue;
        uint64_t key = slot_of(values, usage, site);
        if (!key && access->op == OP_STORE)
            table_release(&latest); // it may have gone anywhere
        if (!key)
            continue;
        void **slot = table_at(&latest, key);
        const struct instruction *store = *slot;
        if (access->op == OP_STORE)
            *slot = (void *)access;
        else if (access->op == OP_LOAD && !(access->flags & FLAG_ORDERED) && store &&
                 (type_bits(store->type) == type_bits(access->type) ||
                  (type_bits(store->type) == 32 && type_bits(access->type) == 16)))
            values->stored[site] = (uint32_t)(store - code);
    }
    table_release(&latest);
}

bool values_copies(const struct values *values, uint32_t site)
{
    const struct instruction *instruction = &values->kernel->code.items[site];
    bool signs = (instruction->op == OP_NEGATE || instruction->op == OP_ABSOLUTE) && type_is_float(instruction->type);
    // Without optimisation, a half is passed to a function as a whole word.
    bool widens = values->kernel->unoptimised && instruction->op == OP_CONVERT && instruction->type == TYPE_U32 &&
                  instruction->source_type == TYPE_U16;
    return instruction->op == OP_MOVE || signs || widens || values->stored[site] != NO_SITE;
}

struct builder {
    struct values *values;
    struct reaching *reaching;
    const struct node **lone; // by cell: a constant, or what its only writer makes
    struct table merged;      // the other nodes, by a hash of their cell and writers
    const struct usage *usage;
};

static const struct node *node_of(struct builder *builder, cell name, const uint32_t *writers, uint32_t count)
{
    struct arena *arena = &builder->values->arena;
    size_t size = count * sizeof *writers;
    const struct node **known =
        builder->usage[name].writes < 2
            ? &builder->lone[name]
            : (const struct node **)table_at(&builder->merged, hash_pair(name, hash_bytes(writers, size)));
    if (!*known)
        *known =
            arena_copy(arena, &(struct node){name, count, .writers = arena_copy(arena, writers, size)}, sizeof **known);
    return *known;
}

// It sees through a copy, unless the cell may hold something else.
static struct read read_of(struct builder *builder, uint32_t site, cell name)
{
    const struct values *values = builder->values;
    uint32_t writers[MAX_WRITERS];
    if (builder->lone[name] && builder->lone[name]->is_constant)
        return (struct read){builder->lone[name], SIGN_KEPT};
    uint32_t count = reaching_writers(builder->reaching, site, name, writers);
    if (count != 1 || writers[0] >= site || !values_copies(values, writers[0]))
        return (struct read){node_of(builder, name, writers, count), SIGN_KEPT};
    const struct instruction *copy = &values->kernel->code.items[writers[0]];
    struct read read = *values_source(values, writers[0], 0, copy->results[0].high == name);
    if (copy->op == OP_ABSOLUTE || (copy->op == OP_NEGATE && read.sign != SIGN_CLEARED))
        read.sign = copy->op == OP_ABSOLUTE ? SIGN_CLEARED : read.sign == SIGN_KEPT ? SIGN_FLIPPED : SIGN_KEPT;
    return read;
}

// The assembler packs the halves of two calls into one register, and takes them out again.
static struct read half_read(const struct values *values, uint32_t site, struct read whole)
{
    struct read part = whole;
    for (unsigned half = 0, steps = 0; steps < COPY_CHAIN && part.node->writer_count == 1; steps++) {
        uint32_t writer = *part.node->writers;
        if (writer >= site || values->kernel->code.items[writer].op != OP_PERMUTE ||
            values->kernel->code.items[writer].mode)
            break;
        const struct node *selector = values_source(values, writer, 2, false)->node;
        unsigned bytes = selector->bits >> 8 * half & 0xff, first = bytes % 16;
        if (!selector->is_constant || first % 2 || first >= 8 || bytes / 16 != first + 1)
            break;
        part = *values_source(values, writer, first / 4, false);
        half = first / 2 % 2;
        whole.node = half || part.sign ? whole.node : part.node;
    }
    return whole;
}

static void find_reads(struct builder *builder, uint32_t site)
{
    struct values *values = builder->values;
    struct instruction instruction = values->kernel->code.items[site];
    // PTX has one carry flag, which would tie all of a kernel's wide sums together.
    if (instruction.op == OP_ADD_CARRY && !values->kernel->machine_code)
        instruction.sources[2] = (struct operand){0};
    for (unsigned i = 0; i < READ_CELLS; i++)
        values->reads[site][i] = read_of(builder, site, *cell_at(&instruction, i));
    for (unsigned i = 0; i < MAX_SOURCES; i++) {
        struct read *read = &values->reads[site][FIRST_INPUT + 2 * i];
        enum type type = instruction_source_type(&instruction, i);
        *read = type && type_bits(type) == 16 ? half_read(values, site, *read) : *read;
    }
    for (unsigned half = 0; half < 2 && values->stored[site] != NO_SITE; half++)
        values->reads[site][FIRST_INPUT + half] = *values_source(values, values->stored[site], 1, half);
}

// The first round counts them, and the second lists them.
static void index_readers(struct values *values)
{
    uint32_t count = (uint32_t)values->kernel->code.count;
    uint32_t *first = values->first_reader = arena_allocate(&values->arena, (size_t)count + 1, sizeof *first);
    for (unsigned round = 0; round < 2; round++) {
        uint32_t *latest = allocate(count, sizeof *latest);
        for (uint32_t site = count; site--;)
            for (unsigned i = 0; i < READ_CELLS; i++)
                EACH_WRITER(writer, values->reads[site][i].node) {
                    if (latest[*writer] == site + 1)
                        continue;
                    latest[*writer] = site + 1;
                    if (round)
                        values->readers[--first[*writer]] = site;
                    else
                        first[*writer]++;
                }
        free(latest);
        for (uint32_t site = 0; site < count && !round; site++)
            first[site + 1] += first[site];
        if (!round)
            values->readers = arena_allocate(&values->arena, first[count], sizeof *values->readers);
    }
}

bool values_any_writer(const struct node *node, const bool *marked)
{
    EACH_WRITER(writer, node)
        if (marked[*writer])
            return true;
    return false;
}

bool values_any_input(const struct values *values, uint32_t site, const bool *marked)
{
    EACH_INPUT(read, values, site)
        if (values_any_writer(read->node, marked))
            return true;
    return false;
}

static bool reads_the_launch(const struct instruction *instruction)
{
    enum op op = instruction->op;
    bool loads = op == OP_LOAD && (instruction->space == SPACE_PARAMETER || instruction->space == SPACE_SHARED);
    return loads || op == OP_SPECIAL || op == OP_ATOMIC || op == OP_BARRIER || op_facts[op].class == CLASS_WARP;
}

static void add_constant(struct builder *builder, struct constant constant)
{
    struct node node = {constant.cell, .is_constant = true, constant.bits};
    builder->lone[constant.cell] = arena_copy(&builder->values->arena, &node, sizeof node);
}

void values_build(struct values *values, const struct kernel *kernel)
{
    size_t count = kernel->code.count;
    *values = (struct values){.kernel = kernel};
    values->reads = arena_allocate(&values->arena, count, sizeof *values->reads);
    values->varies = arena_allocate(&values->arena, count, sizeof *values->varies);
    values->stored = arena_allocate(&values->arena, count, sizeof *values->stored);
    struct usage *usage = count_usage(kernel);
    struct builder builder = {values, reaching_create(kernel, &values->arena),
                              arena_allocate(&values->arena, kernel->cell_count, sizeof(struct node *)),
                              .usage = usage};
    add_constant(&builder, (struct constant){CELL_ZERO, 0});
    LIST_EACH(constant, kernel->constants)
        add_constant(&builder, *constant);
    forward_stores(values, usage);
    for (uint32_t site = 0; site < count; site++)
        find_reads(&builder, site);
    table_release(&builder.merged);
    free(usage);
    index_readers(values);
    // The second round takes values around loops.
    for (unsigned round = 0; round < 2; round++)
        for (uint32_t site = 0; site < count; site++)
            values->varies[site] = values->varies[site] || reads_the_launch(&kernel->code.items[site]) ||
                                   values_any_input(values, site, values->varies);
    values_label_sites(values);
}

void values_release(struct values *values)
{
    arena_release(&values->arena);
}
