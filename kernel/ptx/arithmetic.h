// What the decoders behind ptx_decode_arithmetic() share.
#pragma once
#include "kernel/ptx/statement.h"

// Each returns false, having taken nothing, when the opcode is not one of its own.
bool ptx_decode_bits(struct statement *statement);
bool ptx_decode_comparison(struct statement *statement);
bool ptx_decode_conversion(struct statement *statement);
bool ptx_decode_video(struct statement *statement);
// For an opcode whose integer type has been taken.
void ptx_decode_integer(struct statement *statement, enum op op, enum type type, unsigned count);

#define MODIFIERS(...) ((const char *const[]){__VA_ARGS__, NULL})
// An operation whose sources and result have one type.
#define OPERATION(operation, value_type, ...) \
    ((struct instruction){.op = OP_##operation, .type = (value_type), .sources = {__VA_ARGS__}})

// Emits into a new register, and returns it.
struct operand lower_value(struct statement *statement, struct instruction instruction);
// Emits into the statement's destination.
void lower_result(struct statement *statement, struct instruction instruction);
// Takes a type that is no pair. Without one it refuses the statement, and returns a type that lets decoding go on.
enum type lower_take_type(struct statement *statement);
// Takes .ftz, .sat, .relu and the like, as a set of enum flag.
uint16_t lower_take_flags(struct statement *statement);
bool lower_take_rounding(struct statement *statement, enum rounding *rounding);
// Refuses a statement that has more or fewer operands.
void lower_expect_operands(struct statement *statement, size_t count);

// Element 0 or 1 of a source that is a packed pair; with a `count` of 1, the source itself.
struct operand lower_element(struct statement *statement, size_t index, enum type type, unsigned count,
                             unsigned element);
// Packs two values of this type into the statement's destination.
void lower_pair(struct statement *statement, enum type type, struct operand low, struct operand high);
// Applies the instruction to the statement's sources, once for each element.
void lower_elementwise(struct statement *statement, struct instruction instruction, unsigned count);
