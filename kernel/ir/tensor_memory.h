// Blackwell's tensor memory, and the products that keep their sums there (tcgen05), in the instruction form. Replay
// does their work at once.
//
// An address has a lane in its high half and a column in its low one. Loads and stores are ordinary, in SPACE_TENSOR.
// OP_COLUMNS allocates or frees, once for each warp.
// OP_TENSOR_COPY fills tensor memory at b from the matrix in shared memory that the descriptor a names.
// OP_TENSOR_TILE makes a whole product for the one thread that runs it.
// The last two are followed by parts in SPACE_TENSOR, whose results go there: an OP_MOVE for the copy's words, and an
// OP_MATRIX_SUM for each type of sum that the product's descriptor may ask for.
#pragma once
#include "kernel/ir/builder.h"

enum { TENSOR_LANES = 128, TENSOR_COLUMNS = 512, TENSOR_LANE_SHIFT = 16, TENSOR_COLUMN_UNIT = 32 };

// The mode of an OP_COLUMNS.
enum columns {
    COLUMNS_CLAIM,         // so many; the result is the first
    COLUMNS_CLAIM_IN_PAIR, // for the other block of the pair too
    COLUMNS_KEEP           // the units whose bits are set
};

// PTX ISA, "Data Movement Shape": lanes by bits.
enum tensor_shape { SHAPE_32_BY_32, SHAPE_16_BY_64, SHAPE_16_BY_128, SHAPE_16_BY_256, SHAPE_16_BY_32 };
enum { TENSOR_ACCESS_REGISTERS = 128 }; // at most

struct tensor_access {
    enum op op;
    enum tensor_shape shape;
    unsigned repeats;
    bool packs; // a register's halves lie in two columns
    struct operand address;
    uint32_t split; // with SHAPE_16_BY_32, how many columns further on the upper half of the warp is
    cell registers[TENSOR_ACCESS_REGISTERS];
};

// How many of `registers` it has; 0 when no GPU has such an access.
unsigned tensor_register_count(const struct tensor_access *access);
// The warp's lanes read what other lanes stored, so this comes before each access.
void tensor_gather_warp(const struct builder *builder);
void tensor_access(const struct builder *builder, const struct tensor_access *access);

// The mode of an OP_TENSOR_COPY. Its immediate is 1 when both blocks of a pair copy.
enum tensor_copy {
    COPY_128_BY_256,
    COPY_128_BY_128,
    COPY_64_FOR_ALTERNATE_WARPS,
    COPY_64_FOR_NEIGHBOURING_WARPS,
    COPY_32_FOR_ALL_WARPS
};

void tensor_copy(const struct builder *builder, enum tensor_copy shape, bool in_pair, struct operand address,
                 struct operand descriptor);

// The mode of an OP_TENSOR_TILE. Machine code has one instruction for the kinds f16 and tf32.
enum tensor_kind { KIND_WIDE, KIND_BYTES, KIND_INTEGERS, KIND_NIBBLES };

// Its immediate.
union tensor_form {
    struct {
        uint8_t scales;          // along the depth, or 0
        uint8_t addend_halvings; // the addend is divided by 2 so many times
        bool in_pair, has_a_in_tensor_memory;
    };
    int64_t immediate;
};

// The eight cells of its sources. Without scales, the last is set where any lane is to be left as it is. With them, it
// has the column of A's scales in its low half, and that of B's in its high one.
enum { TENSOR_A, TENSOR_B = 2, TENSOR_SUMS = 4, TENSOR_DESCRIPTOR, TENSOR_ADDS, TENSOR_EXTRAS, TENSOR_CELLS };

// PTX ISA, "Instruction descriptor": the bits at which its fields start.
enum {
    DESCRIPTOR_SPARSE = 2,
    DESCRIPTOR_SATURATE = 3,
    DESCRIPTOR_SUMS = 4,    // 2 bits; with scales, the first byte of B's
    DESCRIPTOR_FACTORS = 7, // 3 bits for each side
    DESCRIPTOR_NEGATE = 13, // a bit for each side, like the next
    DESCRIPTOR_TRANSPOSE = 15,
    DESCRIPTOR_COLUMNS = 17, // 6 bits, in eights
    DESCRIPTOR_POWER_SCALES = 23,
    DESCRIPTOR_ROWS = 24,       // 5 bits, in sixteens
    DESCRIPTOR_SCALES_OF_A = 29 // 2 bits: their first byte
};

struct tensor_product {
    enum tensor_kind kind;
    union tensor_form form;
    bool is_tf32; // where the instruction says so
    struct operand a, b, sums, descriptor, adds;
    struct operand lanes_left; // all the words of that mask, or-ed
    struct operand scales[2];
};

// False, having emitted nothing, when no GPU has such a product.
bool tensor_multiply(const struct builder *builder, const struct tensor_product *product);
// What a product without scales has for a field of its descriptor, or TYPE_NONE. Narrow floats are not among them.
enum type tensor_factor_type(enum tensor_kind kind, uint32_t descriptor, unsigned side);
enum type tensor_sum_type(uint32_t descriptor);
