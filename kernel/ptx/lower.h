// What the decoders share. Each file lists the opcodes that a row of kernel/ir/ops.h cannot describe.
#pragma once
#include "kernel/ir/spellings.h"
#include "kernel/ptx/statement.h"

struct decoder {
    const char *opcode;
    void (*decode)(struct statement *statement);
    unsigned operand_count; // or 0, where it varies
};

// Each ends with a row that has no opcode.
extern const struct decoder ptx_move_decoders[], ptx_memory_decoders[], ptx_control_decoders[], ptx_warp_decoders[],
    ptx_matrix_decoders[], ptx_tile_decoders[], ptx_async_decoders[], ptx_texture_decoders[], ptx_integer_decoders[],
    ptx_comparison_decoders[], ptx_conversion_decoders[], ptx_tensor_memory_decoders[];
// The forms of cp.async, and those of st and red, that copy in bulk or signal an mbarrier. False for the others.
bool ptx_decode_bulk(struct statement *statement);
bool ptx_decode_signalling(struct statement *statement);
void ptx_decode_cluster_barrier(struct statement *statement);
void ptx_decode_tensor_map(struct statement *statement);
// Takes .cta_group, and says whether that is two blocks.
bool ptx_take_pair(struct statement *statement);
void ptx_decode_call(struct statement *statement);
// False, having taken nothing, when the opcode is not a video instruction's.
bool ptx_decode_video(struct statement *statement);
// Reads the statement as the operation's row describes it, with these traits.
void ptx_decode_operation(struct statement *statement, enum op op, unsigned traits);
// For an opcode whose integer type has been taken.
void ptx_decode_integer(struct statement *statement, enum op op, enum type type, unsigned count);

#define MODIFIERS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct operand lower_permute(struct statement *statement, struct operand a, struct operand b, uint32_t selector);
// Emits into the statement's destination.
void lower_result(struct statement *statement, struct instruction instruction);
// Takes a type that is no pair. Without one it refuses the statement, and returns a type that lets decoding go on.
enum type lower_take_type(struct statement *statement);
// The same, and it refuses floats.
enum type lower_take_integer_type(struct statement *statement);
// Takes .ftz, .sat, .relu and the like, as a set of enum flag.
uint16_t lower_take_flags(struct statement *statement);
bool lower_take_rounding(struct statement *statement, enum rounding *rounding);
// For instructions that only steer caches.
void lower_take_everything(struct statement *statement);
// Takes each of these, and refuses a statement that lacks one.
void lower_require(struct statement *statement, const char *const *modifiers);
// Refuses a statement that has more or fewer operands.
void lower_expect_operands(struct statement *statement, size_t count);

// Element 0 or 1 of a source that is a packed pair; with a `count` of 1, the source itself.
struct operand lower_element(struct statement *statement, size_t index, enum type type, unsigned count,
                             unsigned element);
// Packs two values of this type into the statement's destination.
void lower_pair(struct statement *statement, enum type type, struct operand low, struct operand high);
// Applies the instruction to the statement's sources, once for each element.
void lower_elementwise(struct statement *statement, struct instruction instruction, unsigned count);
