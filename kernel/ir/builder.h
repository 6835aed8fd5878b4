// Appends instructions to a kernel, for either front end.
#pragma once
#include "base/table.h"
#include "kernel/ir/kernel.h"

// Where the next instructions go, and what they have in common.
struct builder {
    struct kernel *kernel;
    struct table *constants; // cells, by their bits
    struct site site;
    cell guard;
    bool guard_negated;
};

// An operation whose sources and result have one type.
#define OPERATION(operation, value_type, ...) \
    ((struct instruction){.op = OP_##operation, .type = (value_type), .sources = {__VA_ARGS__}})
#define COMPARISON(relations, compared_type, ...) \
    ((struct instruction){.op = OP_COMPARE, \
                          .type = TYPE_PRED, \
                          .source_type = (compared_type), \
                          .mode = (uint8_t)(relations), \
                          .sources = {__VA_ARGS__}})

struct operand build_constant(const struct builder *builder, uint64_t bits);
// A source_type of TYPE_NONE becomes `type`. Returns the site.
uint32_t build_instruction(const struct builder *builder, struct instruction instruction);
// Emits into new cells, and returns them.
// For the load that has just been added, which is one of so many that a statement makes.
void note_vector_element(struct kernel *kernel, size_t index, size_t count);
struct operand build_value(const struct builder *builder, struct instruction instruction);
// An operation on a word and a constant.
struct operand build_with_number(const struct builder *builder, enum op op, struct operand value, uint32_t number);
// The thread's place in its warp.
struct operand build_lane(const struct builder *builder);
// The low word of the value that lane `first_lane + ahead` has.
struct operand build_from_lane(const struct builder *builder, struct operand value, struct operand first_lane,
                               unsigned ahead);
// What an access adds up its address to.
struct operand build_address(const struct builder *builder, const struct instruction *access);
// The selector of an OP_PERMUTE, for one of prmt's modes: f4e, b4e, rc8, ecl, ecr or rc16.
struct operand build_selector(const struct builder *builder, unsigned mode, struct operand c);
