// One PTX instruction, as the decoders see it. A decoder takes the modifiers that it understands and emits the
// instruction form. Whatever it leaves makes the statement unsupported, so nothing is ignored.
#pragma once
#include "kernel/ir/builder.h"

struct statement;

// Whether the opcode, the part before the first dot, is `name`.
bool statement_is(const struct statement *statement, const char *name);
// Takes the first remaining modifier with this name, given without its dot.
bool statement_take(struct statement *statement, const char *modifier);
// Takes the first remaining modifier that is in the NULL-ended list, and returns its index, or -1.
int statement_take_one_of(struct statement *statement, const char *const *modifiers);
// Takes the first remaining type. Bit types read as unsigned. `*count` becomes 2 for a packed pair such as f16x2, and
// else 1; with a NULL `count`, a pair is not taken. TYPE_NONE when there is none.
enum type statement_take_type(struct statement *statement, unsigned *count);

// Operands count from 0 as written, the destination included.
size_t statement_operand_count(const struct statement *statement);
// A register or an immediate of this type. Ask for a packed pair as an integer of its whole width. `!p` works.
struct operand statement_source(struct statement *statement, size_t index, enum type type);
// A register, or `_`. One that is wider than the result gets the extended value.
struct operand statement_result(struct statement *statement, size_t index);
// The q of `p|q`; all CELL_ZERO when there is none.
struct operand statement_second_result(struct statement *statement, size_t index);
// An operand that has to be an integer immediate.
uint64_t statement_integer(struct statement *statement, size_t index);

struct operand statement_constant(struct statement *statement, uint64_t bits);
// A new register, wide enough for the type.
struct operand statement_temporary(struct statement *statement, enum type type);
// The thread's carry flag, 0 or 1.
struct operand statement_carry(struct statement *statement);

// Appends an instruction under the statement's guard and source line.
// A statement may write its own guard or sources, so write real destinations last.
void statement_emit(struct statement *statement, struct instruction instruction);
// Emits into a new register, and returns it.
struct operand statement_value(struct statement *statement, struct instruction instruction);
void statement_emit_into(struct statement *statement, struct operand result, struct instruction instruction);
// Makes the statement unsupported: it is replaced by an OP_STOP that names it. The calls above do so themselves for an
// operand that is missing or of the wrong kind, and then return CELL_ZERO.
void statement_refuse(struct statement *statement);
