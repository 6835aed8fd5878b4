// Machine code's mbarriers, bulk copies, a cluster's barrier, and cluster launch control.
#include "kernel/ir/async.h"
#include "kernel/sass/lowering.h"

static struct operand next_barrier(struct lowering *lowering)
{
    struct instruction access = sass_access(lowering, OP_LOAD, SPACE_SHARED);
    return build_address(BUILDER(lowering), &access);
}

// A says how many arrive and T how many bytes are expected: none, one, or the register's number. X takes it back.
static void lower_arrival(struct lowering *lowering)
{
    enum { EXPECTS = -1, ARRIVES_ONCE, ARRIVES, ONE_BYTE, BYTES, COMPLETES };
    int kind = sass_take_one_of(lowering, WORDS("A1T0", "ART0", "A0T1", "A0TR", "A0TX"));
    enum signal mode = sass_take(lowering, "OPTOUT") ? SIGNAL_DROP : SIGNAL_ARRIVE;
    sass_take(lowering, "RED");
    cell to = sass_target(lowering, SASS_REGISTER);
    struct operand address = next_barrier(lowering), number = next_word(lowering), one = sass_constant(lowering, 1);
    struct operand arrivals = kind == ARRIVES ? number : kind <= ARRIVES_ONCE ? one : NONE;
    struct operand bytes = kind == COMPLETES                  ? COMPUTE(lowering, SUBTRACT, TYPE_U32, NONE, number)
                           : kind == EXPECTS || kind == BYTES ? number
                           : kind == ONE_BYTE                 ? one
                                                              : NONE;
    sass_set_typed(lowering, to, TYPE_U64, mbarrier_signal(BUILDER(lowering), mode, address, arrivals, bytes));
}

static void lower_wait(struct lowering *lowering)
{
    sass_take(lowering, "TRYWAIT");
    cell to = sass_target(lowering, SASS_PREDICATE);
    struct operand address = next_barrier(lowering);
    sass_set(lowering, to, COMPUTE(lowering, AWAIT, TYPE_PRED, address, next_word(lowering)));
}

static void lower_mbarrier(struct lowering *lowering)
{
    int kind = sass_take_one_of(lowering, WORDS("ARRIVE", "PHASECHK"));
    if (kind >= 0 && sass_take(lowering, "TRANS64")) {
        (kind ? lower_wait : lower_arrival)(lowering);
    } else if (kind < 0 && sass_take(lowering, "EXCH") && sass_take(lowering, "64") &&
               !sass_target(lowering, SASS_REGISTER)) {
        struct operand address = next_barrier(lowering);
        mbarrier_signal(BUILDER(lowering), SIGNAL_SET, address, sass_integer(lowering, TYPE_U64), NONE);
    } else if (kind < 0 && sass_take(lowering, "CCTL")) {
        sass_ignore_rest(lowering);
    } else {
        sass_refuse(lowering, NULL);
    }
}

// The thread's copies have been made, so they arrive now: as a thread, or as the one byte that was expected for them.
static void lower_copy_arrival(struct lowering *lowering)
{
    int kind = sass_take_one_of(lowering, WORDS("ARVCNT", "TRANSCNT"));
    if (kind < 0 || !sass_take(lowering, "LDGSTSBAR") || !sass_take(lowering, "64"))
        sass_refuse(lowering, NULL);
    struct operand address = next_barrier(lowering);
    mbarrier_signal(BUILDER(lowering), SIGNAL_ARRIVE, address, sass_constant(lowering, !kind),
                    sass_constant(lowering, kind ? UINT32_MAX : 0));
}

// The first of the registers that an operand in brackets stands for.
static cell next_registers(struct lowering *lowering)
{
    const struct sass_operand *operand = sass_next(lowering, SASS_ADDRESS);
    if (!operand->cell || operand->cell >= FIRST_PREDICATE || operand->uniform || operand->number)
        sass_refuse(lowering, NULL);
    return operand->cell;
}

static struct operand address_in(cell first, enum space space)
{
    return (struct operand){first, space == SPACE_GLOBAL ? first + 1 : CELL_ZERO};
}

static int take_reduction(struct lowering *lowering)
{
    int reduction = sass_take_one_of(lowering, WORDS("ADD", "MIN", "MAX", "AND", "OR", "XOR", "INC", "DEC"));
    if (reduction < 0)
        sass_refuse(lowering, NULL);
    return reduction;
}

// The last register has the targets of a multicast, or a mask of bytes, above 16 other bits, which this returns.
static struct operand read_last_register(struct lowering *lowering, struct bulk_copy *copy)
{
    struct operand word = next_word(lowering);
    copy->cells[BULK_TARGETS] = COMPUTE(lowering, SHIFT_RIGHT, TYPE_U32, word, sass_constant(lowering, 16)).low;
    return COMPUTE(lowering, AND, TYPE_U32, word, sass_constant(lowering, UINT16_MAX));
}

static void emit_copy(struct lowering *lowering, const struct bulk_copy *copy)
{
    if (!bulk_copy(BUILDER(lowering), copy))
        sass_refuse(lowering, NULL);
}

// The first registers hold the shared address, a load's mbarrier, and the coordinates.
static void lower_tensor_copy(struct lowering *lowering)
{
    bool loads = lowering->variant == OP_LOAD;
    struct bulk_copy copy = {BULK_UNIFORM,
                             (unsigned)(1 + sass_take_one_of(lowering, WORDS("1D", "2D", "3D", "4D", "5D"))),
                             loads ? SPACE_GLOBAL : SPACE_SHARED, loads ? SPACE_SHARED : SPACE_GLOBAL,
                             .reduction = lowering->variant == OP_ATOMIC ? take_reduction(lowering) : -1};
    copy.mode |=
        (sass_take(lowering, "IM2COL") ? BULK_IM2COL : 0) | (sass_take(lowering, "MULTICAST") ? BULK_MULTICAST : 0);
    cell first = next_registers(lowering), map = next_registers(lowering);
    copy.source = address_in(loads ? map : first, copy.from);
    copy.destination = address_in(loads ? first : map, copy.to);
    copy.cells[BULK_BARRIER] = loads ? first + 1 : CELL_ZERO;
    for (unsigned i = 0; i < copy.rank; i++)
        copy.cells[BULK_COORDINATES + i] = first + 1 + loads + i;
    if (loads && copy.mode != BULK_UNIFORM)
        copy.cells[BULK_OFFSETS] = read_last_register(lowering, &copy).low;
    copy.mode |= sass_take(lowering, "2CTA") ? BULK_IN_PAIR : 0;
    if (!copy.rank)
        sass_refuse(lowering, NULL);
    emit_copy(lowering, &copy);
}

static void lower_plain_copy(struct lowering *lowering)
{
    static const enum type types[] = {TYPE_U32, TYPE_S32, TYPE_U64, TYPE_S64, TYPE_F16, TYPE_BF16, TYPE_F32, TYPE_F64};
    struct bulk_copy copy = {BULK_UNIFORM, .reduction = -1};
    // The spaces come first, the destination's before the source's.
    copy.to = lowering->line.modifiers[1] == 'G' ? SPACE_GLOBAL : SPACE_SHARED;
    copy.from = copy.to == SPACE_SHARED && sass_take(lowering, "G") ? SPACE_GLOBAL : SPACE_SHARED;
    if (!sass_take(lowering, "S") ||
        (copy.from == SPACE_SHARED && !sass_take(lowering, copy.to == SPACE_GLOBAL ? "G" : "S")))
        sass_refuse(lowering, NULL);
    if (lowering->variant == OP_ATOMIC) {
        copy.reduction = take_reduction(lowering);
        copy.type = types[1 + sass_take_one_of(lowering, WORDS("S32", "U64", "S64", "F16", "BF16", "F32", "F64"))];
        sass_take(lowering, "RN");
    }
    copy.mode |= sass_take(lowering, "MULTICAST") ? BULK_MULTICAST : 0;
    copy.mode |= sass_take(lowering, "DST_G_BYTE_MASK") ? BULK_MASKED : 0;
    copy.destination = address_in(next_registers(lowering), copy.to);
    copy.source = address_in(next_registers(lowering), copy.from);
    copy.cells[BULK_BARRIER] = copy.to == SPACE_SHARED ? copy.destination.low + 1 : CELL_ZERO;
    struct operand units = read_last_register(lowering, &copy);
    copy.cells[0] = COMPUTE(lowering, MULTIPLY, TYPE_U32, units, sass_constant(lowering, BULK_UNIT)).low;
    emit_copy(lowering, &copy);
}

// A pair of registers holds the address and the mbarrier's. An offset is added to the first.
static void lower_signalling(struct lowering *lowering)
{
    struct instruction access = {.op = (enum op)lowering->variant, .space = SPACE_SHARED};
    access.mode = access.op == OP_ATOMIC ? (uint8_t)take_reduction(lowering) : 0;
    unsigned count = access.op == OP_STORE && sass_take(lowering, "128") ? 2 : 1;
    access.type = count == 2 || sass_take(lowering, "64") ? TYPE_U64 : sass_take(lowering, "S32") ? TYPE_S32 : TYPE_U32;
    int64_t *offset = &lowering->line.operands[0].number;
    access.immediate = (int32_t)*offset;
    *offset = 0;
    cell pair = next_registers(lowering), from = sass_target(lowering, SASS_REGISTER);
    struct operand values[2] = {NONE, NONE};
    for (unsigned i = 0; i < count && from; i++)
        values[i] = (struct operand){from + 2 * i, access.type == TYPE_U64 ? from + 2 * i + 1 : CELL_ZERO};
    access.sources[0].low = pair;
    access_and_signal(BUILDER(lowering), access, values, count, (struct operand){pair + 1, CELL_ZERO});
}

static void lower_cluster_barrier(struct lowering *lowering)
{
    sass_emit(lowering, (struct instruction){.op = OP_CLUSTER_BARRIER, .mode = (uint8_t)lowering->variant});
}

static void lower_launch_control(struct lowering *lowering)
{
    int reach = sass_take_one_of(lowering, WORDS("SELFCAST", "BROADCAST"));
    if (reach < 0)
        sass_refuse(lowering, NULL);
    struct operand answer = next_barrier(lowering), barrier = next_barrier(lowering);
    cancel_cluster(BUILDER(lowering), BULK_UNIFORM | (reach ? BULK_MULTICAST : 0), answer, barrier);
}

const struct opcode sass_async_opcodes[] = {
    {"SYNCS", lower_mbarrier, 0},
    {"ARRIVES", lower_copy_arrival, 0},
    {"UTMALDG", lower_tensor_copy, OP_LOAD},
    {"UTMASTG", lower_tensor_copy, OP_STORE},
    {"UTMAREDG", lower_tensor_copy, OP_ATOMIC},
    {"UBLKCP", lower_plain_copy, OP_STORE},
    {"UBLKRED", lower_plain_copy, OP_ATOMIC},
    {"STAS", lower_signalling, OP_STORE},
    {"REDAS", lower_signalling, OP_ATOMIC},
    {"UCGABAR_ARV", lower_cluster_barrier, BARRIER_ARRIVE},
    {"UCGABAR_WAIT", lower_cluster_barrier, BARRIER_SYNC},
    {"UGETNEXTWORKID", lower_launch_control, 0},
    {0},
};
