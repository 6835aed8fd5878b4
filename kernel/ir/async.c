#include "kernel/ir/async.h"

#include "kernel/ir/passes.h"

// PTX ISA, "cp.reduce.async.bulk".
static bool can_reduce(int reduction, enum type type, enum space to)
{
    bool word = type == TYPE_U32 || type == TYPE_S32, half = type == TYPE_F16 || type == TYPE_BF16;
    bool global = to == SPACE_GLOBAL;
    switch (reduction) {
    case ATOMIC_ADD: return word || type == TYPE_U64 || (global && (half || type == TYPE_F32 || type == TYPE_F64));
    case ATOMIC_MINIMUM:
    case ATOMIC_MAXIMUM: return word || (global && (half || type == TYPE_U64 || type == TYPE_S64));
    case ATOMIC_AND:
    case ATOMIC_OR:
    case ATOMIC_XOR: return type == TYPE_U32 || (global && type == TYPE_U64);
    case ATOMIC_INCREMENT:
    case ATOMIC_DECREMENT: return type == TYPE_U32;
    default: return false;
    }
}

static bool exists(const struct bulk_copy *copy)
{
    bool loads = copy->from == SPACE_GLOBAL, stores = copy->to == SPACE_GLOBAL;
    if (copy->rank > TENSOR_RANKS || (copy->mode & BULK_IM2COL && copy->rank < 3) ||
        (loads == stores && (loads || copy->rank)))
        return false;
    if (copy->mode & BULK_MASKED && (!stores || copy->rank || copy->reduction >= 0))
        return false;
    if (copy->reduction < 0)
        return loads || copy->mode & BULK_BLANK || !(copy->mode & (BULK_MULTICAST | BULK_IN_PAIR));
    return !loads && !(copy->mode & (BULK_MULTICAST | BULK_IN_PAIR)) &&
           can_reduce(copy->reduction, copy->rank ? TYPE_U32 : copy->type, copy->to);
}

bool bulk_copy(const struct builder *builder, const struct bulk_copy *copy)
{
    if (!exists(copy))
        return false;
    struct instruction head = {.op = OP_BULK, .mode = (uint8_t)copy->mode, .immediate = copy->rank};
    for (size_t i = 0; i < MAX_SOURCES; i++)
        head.sources[i] = (struct operand){copy->cells[2 * i], copy->cells[2 * i + 1]};
    build_instruction(builder, head);
    struct instruction part = {
        .op = OP_LOAD, .type = TYPE_U64, .space = copy->from, .flags = FLAG_PART, .sources = {copy->source}};
    part.sources[1] = build_value(builder, part);
    part.sources[0] = copy->destination;
    part.space = copy->to;
    part.op = copy->reduction < 0 ? OP_STORE : OP_ATOMIC;
    if (copy->reduction < 0)
        build_instruction(builder, part);
    for (part.type = TYPE_NONE; part.type < TYPE_COUNT; part.type++) {
        part.mode = (uint8_t)copy->reduction;
        if ((copy->rank || part.type == copy->type) && can_reduce(copy->reduction, part.type, copy->to))
            build_instruction(builder, part);
    }
    part.type = TYPE_F32;
    part.flags |= FLAG_FLUSH;
    if (copy->rank && copy->reduction == ATOMIC_ADD)
        build_instruction(builder, part);
    if ((copy->rank && copy->from == SPACE_GLOBAL) || copy->mode & BULK_BLANK)
        build_instruction(builder, (struct instruction){.op = OP_STORE,
                                                        .type = TYPE_U64,
                                                        .space = SPACE_SHARED,
                                                        .flags = FLAG_PART,
                                                        .sources = {copy->destination}});
    return true;
}

// PTX ISA, "clusterlaunchcontrol.try_cancel". The assembler's code for a query takes zeros for a failure.
void cancel_cluster(const struct builder *builder, unsigned mode, struct operand answer, struct operand barrier)
{
    struct bulk_copy copy = {mode | BULK_BLANK, 0, SPACE_SHARED, SPACE_SHARED, answer, answer, .reduction = -1};
    copy.cells[0] = build_constant(builder, BULK_UNIT).low;
    copy.cells[BULK_BARRIER] = barrier.low;
    if (mode & BULK_MULTICAST) {
        struct instruction blocks = {.op = OP_SPECIAL, .type = TYPE_U32, .mode = SPECIAL_CLUSTER_BLOCKS};
        struct operand beyond = build_value(
            builder, OPERATION(SHIFT_LEFT, TYPE_U32, build_constant(builder, 1), build_value(builder, blocks)));
        copy.cells[BULK_TARGETS] = build_with_number(builder, OP_SUBTRACT, beyond, 1).low;
    }
    bulk_copy(builder, &copy);
}

void mbarrier_start(const struct builder *builder, struct operand address, struct operand arrivals)
{
    const struct operand none = {CELL_ZERO, CELL_ZERO};
    struct operand count = build_value(builder, OPERATION(SUBTRACT, TYPE_U32, none, arrivals));
    count = build_with_number(builder, OP_AND, count, (1 << MBARRIER_COUNT_BITS) - 1);
    count = build_with_number(builder, OP_SHIFT_LEFT, count, 1);
    struct operand word = {count.low, build_with_number(builder, OP_SHIFT_LEFT, count, MBARRIER_PENDING - 32).low};
    mbarrier_signal(builder, SIGNAL_SET, address, word, none);
}

struct operand mbarrier_signal(const struct builder *builder, enum signal mode, struct operand address,
                               struct operand arrivals, struct operand bytes)
{
    return build_value(
        builder, (struct instruction){
                     .op = OP_SIGNAL, .type = TYPE_U64, .mode = (uint8_t)mode, .sources = {address, arrivals, bytes}});
}

void access_and_signal(const struct builder *builder, struct instruction access, const struct operand *values,
                       unsigned count, struct operand barrier)
{
    for (unsigned i = 0; i < count; i++, access.immediate += type_size(access.type)) {
        access.sources[1] = values[i];
        build_instruction(builder, access);
    }
    mbarrier_signal(builder, SIGNAL_ARRIVE, barrier, build_constant(builder, 0),
                    build_constant(builder, 0U - count * type_size(access.type)));
}

// A copy out of shared memory stores what the threads put there: the narrowest float format, since wider ones are
// partial sums on their way.
void infer_bulk_formats(struct kernel *kernel)
{
    enum type narrowest = TYPE_NONE;
    for (size_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *store = &kernel->code.items[site];
        enum type format = kernel->sites.items[site].format;
        if (store->op == OP_STORE && store->space == SPACE_SHARED && type_is_float(format) &&
            (!narrowest || type_bits(format) < type_bits(narrowest)))
            narrowest = format;
    }
    for (size_t site = 0; site < kernel->code.count && narrowest; site++)
        if (kernel->code.items[site].op == OP_STORE && kernel->code.items[site].space == SPACE_GLOBAL &&
            kernel->code.items[site].flags & FLAG_PART)
            kernel->sites.items[site].format = narrowest;
}
