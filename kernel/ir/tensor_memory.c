#include "kernel/ir/tensor_memory.h"

#include "kernel/ir/passes.h"

#include <stdlib.h>

#define VALUE(...) build_value(builder, OPERATION(__VA_ARGS__))
#define WITH(operation, value, number) build_with_number(builder, OP_##operation, value, number)

unsigned tensor_register_count(const struct tensor_access *access)
{
    unsigned count = access->repeats * (access->shape == SHAPE_16_BY_256   ? 4U
                                        : access->shape == SHAPE_16_BY_128 ? 2U
                                                                           : 1U);
    return count <= TENSOR_ACCESS_REGISTERS ? count : 0;
}

void tensor_gather_warp(const struct builder *builder)
{
    build_instruction(builder,
                      (struct instruction){.op = OP_WARP_BARRIER, .sources = {build_constant(builder, UINT32_MAX)}});
}

// PTX ISA, "Matrix fragments for shape .32x32b" and the next sections. Both give an offset to the warp's address.
static struct operand place_of_thread(const struct builder *builder, const struct tensor_access *access)
{
    struct operand thread = build_lane(builder), lane = thread, column = {CELL_ZERO, CELL_ZERO};
    if (access->shape == SHAPE_16_BY_32) {
        lane = WITH(AND, thread, 15);
        column = WITH(MULTIPLY, WITH(SHIFT_RIGHT, thread, 4), access->split);
    } else if (access->shape == SHAPE_16_BY_64) {
        lane = VALUE(ADD, TYPE_U32, WITH(SHIFT_RIGHT, thread, 2), WITH(SHIFT_LEFT, WITH(AND, thread, 1), 3));
        column = WITH(SHIFT_LEFT, WITH(AND, WITH(SHIFT_RIGHT, thread, 1), 1), access->packs);
    } else if (access->shape != SHAPE_32_BY_32) {
        lane = WITH(SHIFT_RIGHT, thread, 2);
        column = WITH(SHIFT_LEFT, WITH(AND, thread, 3), (uint32_t)(access->packs + (access->shape == SHAPE_16_BY_256)));
    }
    return VALUE(ADD, TYPE_U32, WITH(SHIFT_LEFT, lane, TENSOR_LANE_SHIFT), column);
}

static uint32_t place_of_register(const struct tensor_access *access, unsigned index)
{
    unsigned lane = 0, word = access->shape == SHAPE_16_BY_64 ? 2 * index : index;
    if (access->shape == SHAPE_16_BY_128) {
        lane = index % 2 * 8;
        word = index / 2 * 4;
    } else if (access->shape == SHAPE_16_BY_256) {
        lane = index / 2 % 2 * 8;
        word = index / 4 * 8 + index % 2;
    }
    return lane << TENSOR_LANE_SHIFT | word << access->packs;
}

static void access_halves(const struct builder *builder, struct instruction access, struct operand whole)
{
    struct operand halves[2] = {whole, whole};
    if (access.op == OP_STORE)
        halves[1] = VALUE(PERMUTE, TYPE_U32, whole, {0}, build_constant(builder, HIGH_HALF));
    access.type = TYPE_U16;
    for (unsigned half = 0; half < 2; half++, access.immediate++) {
        halves[half] = access.op == OP_STORE ? halves[half] : kernel_new_cells(builder->kernel, TYPE_U16);
        *(access.op == OP_STORE ? &access.sources[1] : &access.results[0]) = halves[half];
        build_instruction(builder, access);
    }
    if (access.op == OP_STORE)
        return;
    struct instruction pack = OPERATION(PERMUTE, TYPE_U32, halves[0], halves[1], build_constant(builder, PACK_HALVES));
    pack.results[0] = whole;
    build_instruction(builder, pack);
}

void tensor_access(const struct builder *builder, const struct tensor_access *access)
{
    struct operand address = VALUE(ADD, TYPE_U32, access->address, place_of_thread(builder, access));
    for (unsigned i = 0; i < tensor_register_count(access); i++) {
        struct operand whole = {access->registers[i], CELL_ZERO};
        struct instruction one = {.op = access->op,
                                  .type = TYPE_U32,
                                  .space = SPACE_TENSOR,
                                  .sources = {address},
                                  .immediate = place_of_register(access, i)};
        if (access->packs) {
            access_halves(builder, one, whole);
            continue;
        }
        *(access->op == OP_STORE ? &one.sources[1] : &one.results[0]) = whole;
        build_instruction(builder, one);
    }
}

// `inner` is the result of the instruction that it follows. It stands for the values, which no cell holds.
static void add_part(const struct builder *builder, enum op op, enum type type, struct operand inner)
{
    struct instruction part = {.op = op, .type = type, .space = SPACE_TENSOR, .flags = FLAG_PART};
    for (unsigned i = 0; i < op_facts[op].source_count; i++)
        part.sources[i] = inner;
    build_instruction(builder, part);
}

void tensor_copy(const struct builder *builder, enum tensor_copy shape, bool in_pair, struct operand address,
                 struct operand descriptor)
{
    struct instruction head = OPERATION(TENSOR_COPY, TYPE_U32, descriptor, address);
    head.mode = (uint8_t)shape;
    head.immediate = in_pair;
    add_part(builder, OP_MOVE, TYPE_U32, build_value(builder, head));
}

// CUTLASS leaves the number of a scale's byte in the top two bits of its address. What has no room is out of range.
static struct operand column_of_scales(const struct builder *builder, struct operand address)
{
    return WITH(MINIMUM, WITH(AND, address, UINT32_MAX >> 2), UINT16_MAX);
}

// PTX ISA, "tcgen05.mma", and "Valid combinations of scale_vectorsize with types and MMA-Kind".
static bool exists(const struct tensor_product *product)
{
    enum { MOST_HALVINGS = 15 };
    unsigned scales = product->form.scales;
    if (product->form.addend_halvings > (product->kind == KIND_WIDE ? MOST_HALVINGS : 0))
        return false;
    return product->kind == KIND_NIBBLES ? scales == 2 || scales == 4 : scales <= (product->kind == KIND_BYTES);
}

bool tensor_multiply(const struct builder *builder, const struct tensor_product *product)
{
    if (!exists(product))
        return false;
    struct operand extras = product->lanes_left;
    if (product->form.scales) {
        struct operand of_a = column_of_scales(builder, product->scales[0]);
        extras = VALUE(OR, TYPE_U32, of_a, WITH(SHIFT_LEFT, column_of_scales(builder, product->scales[1]), 16));
    }
    struct operand inner =
        build_value(builder, (struct instruction){.op = OP_TENSOR_TILE,
                                                  .type = TYPE_U32,
                                                  .source_type = product->is_tf32 ? TYPE_TF32 : TYPE_U32,
                                                  .mode = (uint8_t)product->kind,
                                                  .sources = {product->a,
                                                              product->b,
                                                              {product->sums.low, product->descriptor.low},
                                                              {product->adds.low, extras.low}},
                                                  .immediate = product->form.immediate});
    add_part(builder, OP_MATRIX_SUM, product->kind == KIND_INTEGERS ? TYPE_S32 : TYPE_F32, inner);
    if (product->kind != KIND_INTEGERS && !product->form.scales && !product->is_tf32)
        add_part(builder, OP_MATRIX_SUM, TYPE_F16, inner);
    return true;
}

enum type tensor_factor_type(enum tensor_kind kind, uint32_t descriptor, unsigned side)
{
    static const enum type types[][8] = {[KIND_WIDE] = {TYPE_F16, TYPE_BF16, TYPE_TF32},
                                         [KIND_INTEGERS] = {TYPE_U8, TYPE_S8},
                                         [KIND_NIBBLES] = {TYPE_NONE}};
    return types[kind][descriptor >> (DESCRIPTOR_FACTORS + 3 * side) & 7];
}

enum type tensor_sum_type(uint32_t descriptor)
{
    static const enum type types[] = {TYPE_F16, TYPE_F32, TYPE_S32, TYPE_NONE};
    return types[descriptor >> DESCRIPTOR_SUMS & 3];
}

// Most descriptors are constants. The scan and the checks then need not reckon with a type that no product has.
void infer_tensor_types(struct kernel *kernel)
{
    struct usage *usage = NULL;
    LIST_EACH(head, kernel->code) {
        if (head->op != OP_TENSOR_TILE || head[1].op != OP_MATRIX_SUM || head[2].op != OP_MATRIX_SUM ||
            !(head[2].flags & FLAG_PART))
            continue;
        usage = usage ? usage : count_usage(kernel);
        cell descriptor = *cell_at(head, 1 + TENSOR_DESCRIPTOR);
        const struct instruction *writer = &kernel->code.items[usage[descriptor].writer];
        if (usage[descriptor].writes == 1 && writer->op == OP_MOVE)
            descriptor = writer->sources[0].low;
        uint64_t bits;
        if (!kernel_constant(kernel, (struct operand){descriptor, CELL_ZERO}, &bits))
            continue;
        if (tensor_factor_type(head->mode, (uint32_t)bits, 0) == TYPE_TF32)
            head->source_type = TYPE_TF32;
        for (struct instruction *part = head + 1; part <= head + 2; part++)
            part->type = part->source_type = tensor_sum_type((uint32_t)bits) == TYPE_F16 ? TYPE_F16 : TYPE_F32;
    }
    free(usage);
}
