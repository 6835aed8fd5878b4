// Machine code's tensor memory: its allocation, loads, stores, copies and products.
#include "kernel/ir/tensor_memory.h"
#include "kernel/ir/async.h"
#include "kernel/sass/lowering.h"

#include <string.h>

// The instruction is the warp's, and is done once however many lanes run it.
static void leave_to_one_lane(struct lowering *lowering)
{
    struct operand leader = COMPUTE(lowering, LEADER, TYPE_U32, NONE);
    sass_guard_also(lowering, sass_compare(lowering, TYPE_U32, RELATION_EQUAL, leader, build_lane(BUILDER(lowering))));
}

// The first of the uniform registers that an operand in brackets stands for, which are at least so many.
static cell next_uniform(struct lowering *lowering, enum sass_kind kind, unsigned count)
{
    const struct sass_operand *operand = sass_next(lowering, kind);
    if (operand->cell < FIRST_UNIFORM || operand->cell + count > FIRST_PREDICATE || operand->uniform || operand->number)
        sass_refuse(lowering, NULL);
    return lowering->refusal ? CELL_ZERO : operand->cell;
}

static struct operand next_descriptor(struct lowering *lowering)
{
    cell first = next_uniform(lowering, SASS_MATRICES, 2);
    return (struct operand){first, first + 1};
}

static struct operand next_address(struct lowering *lowering)
{
    const struct sass_operand *address = sass_next(lowering, SASS_TENSOR);
    if (address->uniform)
        sass_refuse(lowering, NULL);
    return COMPUTE(lowering, ADD, TYPE_U32, {address->cell, CELL_ZERO},
                   sass_constant(lowering, (uint32_t)address->number));
}

// It counts in units of columns. Replay ends where they cannot be had, so asking for them succeeds.
static void lower_allocation(struct lowering *lowering)
{
    struct instruction columns = {.op = OP_COLUMNS, .type = TYPE_U32, .mode = COLUMNS_KEEP};
    if (sass_take(lowering, "AND") && !sass_target(lowering, SASS_REGISTER)) {
        columns.sources[0] = next_word(lowering);
        sass_emit(lowering, columns);
        return;
    }
    if (!sass_take(lowering, "FIND_AND_SET") || !sass_take(lowering, "ALIGN"))
        sass_refuse(lowering, NULL);
    columns.mode = sass_take(lowering, "2CTA") ? COLUMNS_CLAIM_IN_PAIR : COLUMNS_CLAIM;
    sass_set(lowering, sass_target(lowering, SASS_PREDICATE), sass_constant(lowering, 1));
    cell to = sass_target(lowering, SASS_REGISTER);
    columns.sources[0] = build_with_number(BUILDER(lowering), OP_MULTIPLY, next_word(lowering), TENSOR_COLUMN_UNIT);
    sass_set(lowering, to,
             build_with_number(BUILDER(lowering), OP_SHIFT_RIGHT, sass_value(lowering, columns),
                               (uint32_t)__builtin_ctz(TENSOR_COLUMN_UNIT)));
}

// The block gives up its right to allocate.
static void lower_relinquishing(struct lowering *lowering)
{
    if (!sass_take(lowering, "DEALLOC") || !sass_take(lowering, "SMPOOL"))
        sass_refuse(lowering, NULL);
    next_number(lowering);
}

// PTX's shape .16x32bx2 takes an instruction for each half of the warp.
static void lower_access(struct lowering *lowering)
{
    struct tensor_access access = {.op = (enum op)lowering->variant};
    int shape = 1 + sass_take_one_of(lowering, WORDS("16dp64bit", "16dp128bit", "16dp256bit", "16dp32bit_t0_t15",
                                                     "16dp32bit_t16_t31"));
    access.shape = (enum tensor_shape)MIN(shape, SHAPE_16_BY_32);
    access.repeats = 1U << (1 + sass_take_one_of(lowering, WORDS("x2", "x4", "x8", "x16", "x32", "x64", "x128")));
    access.packs = sass_take(lowering, access.op == OP_LOAD ? "PACK16BIT" : "EXPAND16BIT");
    tensor_gather_warp(BUILDER(lowering));
    if (shape >= SHAPE_16_BY_32)
        sass_guard_also(lowering,
                        sass_compare(lowering, TYPE_U32,
                                     shape == SHAPE_16_BY_32 ? RELATION_LESS : RELATION_GREATER | RELATION_EQUAL,
                                     build_lane(BUILDER(lowering)), sass_constant(lowering, 16)));
    if (access.op == OP_STORE)
        access.address = next_address(lowering);
    cell first = sass_target(lowering, SASS_REGISTER);
    if (access.op == OP_LOAD)
        access.address = next_address(lowering);
    unsigned count = tensor_register_count(&access);
    if (!count || first + count > FIRST_UNIFORM) {
        sass_refuse(lowering, NULL);
        return;
    }
    for (unsigned i = 0; i < count && first; i++) {
        access.registers[i] = first + i;
        lowering->known[first + i] = (struct known){0};
    }
    tensor_access(BUILDER(lowering), &access);
}

static void lower_copy(struct lowering *lowering)
{
    int shape = 1 + sass_take_one_of(lowering, WORDS("128dp128bit", "2x64dp128bit_lw02_lw13", "2x64dp128bit_lw01_lw23",
                                                     "4x32dp128bit"));
    if (!sass_take(lowering, "T") || !sass_take(lowering, "S"))
        sass_refuse(lowering, NULL);
    leave_to_one_lane(lowering);
    struct operand address = next_address(lowering), descriptor = next_descriptor(lowering);
    tensor_copy(BUILDER(lowering), (enum tensor_copy)shape, sass_take(lowering, "2CTA"), address, descriptor);
}

// The collector is a cache of A, which must not change while it is in use.
static void take_collector(char *word)
{
    if (!strcmp(word, "A_KEEP") || !strcmp(word, "A_REUSE") || !strcmp(word, "A_REUSE.A_KEEP"))
        *word = 0;
}

// What follows the descriptor: a pair of registers for the scales, or four for each block with lanes to leave alone.
static void read_extras(struct lowering *lowering, struct tensor_product *product)
{
    if (sass_next_is(lowering, SASS_TENSOR)) {
        cell first = next_uniform(lowering, SASS_TENSOR, 2);
        product->scales[0].low = first;
        product->scales[1].low = first + 1;
        product->form.scales = product->kind != KIND_NIBBLES ? 1 : sass_take(lowering, "4X") ? 4 : 2;
    } else if (sass_next_is(lowering, SASS_REGISTER)) {
        unsigned count = product->form.in_pair ? 8 : 4;
        cell first = lowering->line.operands[lowering->next].cell ? next_uniform(lowering, SASS_REGISTER, count)
                                                                  : sass_target(lowering, SASS_REGISTER);
        for (unsigned i = 0; i < count && first; i++)
            product->lanes_left = COMPUTE(lowering, OR, TYPE_U32, product->lanes_left, {first + i, CELL_ZERO});
    }
}

static void lower_product(struct lowering *lowering)
{
    struct tensor_product product = {(enum tensor_kind)lowering->variant, .form.in_pair = sass_take(lowering, "2CTA")};
    leave_to_one_lane(lowering);
    take_collector(lowering->line.operands[0].word);
    product.form.has_a_in_tensor_memory = sass_next_is(lowering, SASS_TENSOR);
    product.a = (product.form.has_a_in_tensor_memory ? next_address : next_descriptor)(lowering);
    product.b = next_descriptor(lowering);
    product.sums = next_address(lowering);
    sass_next(lowering, SASS_TENSOR); // the places of a sparse product, at which replay stops
    product.descriptor.low = next_uniform(lowering, SASS_FORM, 1);
    read_extras(lowering, &product);
    product.adds = sass_predicate(lowering);
    uint32_t halvings = sass_next_is(lowering, SASS_NUMBER) ? next_number(lowering) : 0;
    product.form.addend_halvings = (uint8_t)MIN(halvings, UINT8_MAX);
    if (!lowering->refusal && !tensor_multiply(BUILDER(lowering), &product))
        sass_refuse(lowering, NULL);
}

// The products and copies have been made, so they arrive now.
static void lower_commit(struct lowering *lowering)
{
    bool multicast = sass_take(lowering, "MULTICAST");
    sass_take(lowering, "2CTA");
    leave_to_one_lane(lowering);
    struct instruction access = sass_access(lowering, OP_LOAD, SPACE_SHARED);
    if (sass_target(lowering, SASS_REGISTER))
        sass_refuse(lowering, NULL);
    struct operand barrier = build_address(BUILDER(lowering), &access);
    mbarrier_signal(BUILDER(lowering), multicast ? SIGNAL_MULTICAST : SIGNAL_ARRIVE, barrier,
                    sass_constant(lowering, 1), multicast ? next_word(lowering) : NONE);
}

// Clears the assembler's variables in reserved shared memory. Returns the offset of their mbarrier, which its parity
// follows; or 0. CUDA 13 keeps them all in one variable.
static uint32_t clear_reserved(struct lowering *lowering, struct operand origin)
{
    static const char prefix[] = "__nv_reservedSMEM_";
    struct cubin_symbol symbol;
    uint32_t barrier = 0, room = lowering->target.reserved_shared;
    for (size_t i = 0; cubin_symbol(lowering->cubin, i, &symbol) && !is_too_large(lowering->kernel); i++) {
        if (strncmp(symbol.name, prefix, strlen(prefix)) != 0 || symbol.offset > room ||
            symbol.size > room - symbol.offset)
            continue;
        struct instruction store = OPERATION(STORE, TYPE_U32, origin);
        store.space = SPACE_SHARED;
        for (uint64_t at = symbol.offset / 4 * 4; at < symbol.offset + symbol.size; at += 4) {
            store.immediate = (int64_t)at;
            sass_emit(lowering, store);
        }
        if (!strcmp(symbol.name + strlen(prefix), "tmem_allocation_pipeline_mbarrier"))
            barrier = (uint32_t)symbol.offset;
        if (!strcmp(symbol.name + strlen(prefix), "tcgen05_partition"))
            barrier = (uint32_t)(symbol.offset + sizeof(uint64_t));
    }
    return barrier;
}

// The even block of a pair allocates, and hands the address to the odd one through that mbarrier. The assembler's code
// shows how it starts: one arrival ends a phase, and the first wait lets the even block pass, but not the odd one.
static void prepare_handover(struct lowering *lowering, struct operand rank, struct operand barrier)
{
    const struct builder *builder = BUILDER(lowering);
    mbarrier_start(builder, barrier, build_constant(builder, 1));
    struct instruction parity = OPERATION(
        STORE, TYPE_U32, barrier, build_with_number(builder, OP_XOR, build_with_number(builder, OP_AND, rank, 1), 1));
    parity.space = SPACE_SHARED;
    parity.immediate = sizeof(uint64_t);
    build_instruction(builder, parity);
}

void sass_prepare_allocations(struct lowering *lowering)
{
    if (!strstr(lowering->kernel->disassembly, "UTCATOMSWS"))
        return;
    bool in_pairs = strstr(lowering->kernel->disassembly, "UTCATOMSWS.2CTA");
    struct operand rank = sass_read_special(lowering, "SR_CgaCtaId"), position = NONE;
    struct operand origin = build_with_number(BUILDER(lowering), OP_SHIFT_LEFT, rank, RANK_SHIFT);
    for (const char *const *axis = WORDS("SR_TID.X", "SR_TID.Y", "SR_TID.Z"); *axis; axis++)
        position = COMPUTE(lowering, OR, TYPE_U32, position, sass_read_special(lowering, *axis));
    sass_guard_also(lowering, sass_compare(lowering, TYPE_U32, RELATION_EQUAL, position, NONE));
    uint32_t barrier = clear_reserved(lowering, origin);
    if (in_pairs && !barrier)
        lowering->kernel->problem = "replay does not know how this assembler allocates tensor memory for two blocks";
    if (in_pairs)
        prepare_handover(lowering, rank, build_with_number(BUILDER(lowering), OP_ADD, origin, barrier));
    lowering->guard = CELL_ZERO;
    if (in_pairs)
        sass_emit(lowering, (struct instruction){.op = OP_CLUSTER_BARRIER, .mode = BARRIER_ARRIVE});
    sass_emit(lowering, (struct instruction){.op = in_pairs ? OP_CLUSTER_BARRIER : OP_BARRIER, .type = TYPE_U32});
}

const struct opcode sass_tensor_memory_opcodes[] = {
    {"UTCATOMSWS", lower_allocation, 0},
    {"UVIRTCOUNT", lower_relinquishing, 0},
    {"LDTM", lower_access, OP_LOAD},
    {"STTM", lower_access, OP_STORE},
    {"UTCCP", lower_copy, 0},
    {"UTCHMMA", lower_product, KIND_WIDE},
    {"UTCQMMA", lower_product, KIND_BYTES},
    {"UTCIMMA", lower_product, KIND_INTEGERS},
    {"UTCOMMA", lower_product, KIND_NIBBLES},
    {"UTCBAR", lower_commit, 0},
    {0},
};
