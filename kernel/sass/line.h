// One line of nvdisasm's text, taken apart.
#pragma once
#include "kernel/ir/instruction.h"

#include <stddef.h>

enum { SASS_OPERANDS = 10, SASS_WORD = 24, SASS_MODIFIERS = 96 };

// The machine's registers are the first cells, until sass_split_registers() gives each value a cell of its own.
enum {
    FIRST_REGISTER = 1,
    CELL_SPARE = FIRST_REGISTER + 259, // Rpc.LO, where the assembler puts a register aside for a few lines
    FIRST_UNIFORM,
    FIRST_PREDICATE = FIRST_UNIFORM + 84,
    FIRST_UNIFORM_PREDICATE = FIRST_PREDICATE + 8,
    FIRST_CONVERGENCE = FIRST_UNIFORM_PREDICATE + 8, // B0 to B15
    CELL_MEMBERS = FIRST_CONVERGENCE + 16,           // the lanes that the code has last made sure are together
    CELL_BARRIER_RESULT,
    CELL_RETURN, // the offset that a function returns to
    MACHINE_CELLS
};

struct sass_operand {
    enum sass_kind {
        SASS_NONE,
        SASS_REGISTER,
        SASS_PREDICATE,
        SASS_NUMBER,
        SASS_CONSTANT,
        SASS_ADDRESS,
        SASS_MATRICES, // gdesc[...]: registers that hold a product's descriptors
        SASS_FORM,     // idesc[...]: the one that holds its instruction descriptor
        SASS_TENSOR,   // tmem[...]
        SASS_NAME
    } kind;
    cell cell;    // CELL_ZERO for RZ and PT. In an address or a constant, the register that is added
    cell uniform; // in an address, a uniform register that is added too
    bool negated, absolute, inverted;
    bool wide; // in an address: `cell` is a pair
    unsigned bank;
    int64_t number;       // or an offset. A float's bits are only exact in the line's `immediate`
    char word[SASS_WORD]; // a name, or what follows a register's dot
};

struct sass_line {
    const char *text;
    uint32_t size;
    uint32_t immediate; // the instruction's second word
    struct sass_operand guard;
    char opcode[SASS_WORD];
    char modifiers[SASS_MODIFIERS]; // each after a dot; those that are understood get blanked
    size_t count;
    struct sass_operand operands[SASS_OPERANDS];
};

// Fills in the rest from `text` and `size`. False when it is no instruction that can be read.
bool sass_line_read(struct sass_line *line);
