#include "kernel/ptx/parser.h"

#include <string.h>

static const struct operand no_operand = {CELL_ZERO, CELL_ZERO};

bool statement_is(const struct statement *statement, const char *name)
{
    return token_is(statement->opcode, name);
}

bool statement_take(struct statement *statement, const char *modifier)
{
    return statement_take_one_of(statement, MODIFIERS(modifier)) == 0;
}

int statement_take_one_of(struct statement *statement, const char *const *modifiers)
{
    for (size_t i = 0; i < statement->modifier_count; i++)
        for (int index = 0; modifiers[index]; index++)
            if (token_is(statement->modifiers[i], modifiers[index])) {
                statement->modifiers[i].size = 0;
                return index;
            }
    return -1;
}

enum type statement_take_type(struct statement *statement, unsigned *count)
{
    for (size_t i = 0; i < statement->modifier_count; i++) {
        unsigned found_count;
        enum type type = ptx_type(statement->modifiers[i].text, statement->modifiers[i].size, &found_count);
        if (!type || (!count && found_count != 1))
            continue;
        statement->modifiers[i].size = 0;
        if (count)
            *count = found_count;
        return type;
    }
    if (count)
        *count = 1;
    return TYPE_NONE;
}

void statement_refuse_because(struct statement *statement, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!statement->refusal)
        statement->refusal = arena_vformat(&statement->parser->kernel->arena, format, arguments);
    va_end(arguments);
}

void statement_refuse(struct statement *statement)
{
    statement_refuse_because(statement, "the instruction %.*s is not supported", (int)statement->whole_opcode.size,
                             statement->whole_opcode.text);
}

size_t statement_operand_count(const struct statement *statement)
{
    return statement->operand_count;
}

static struct lexer cursor_at(struct statement *statement, size_t index)
{
    if (index < statement->operand_count)
        return statement->operands[index];
    statement_refuse(statement);
    return lexer_open("");
}

struct operand statement_constant(struct statement *statement, uint64_t bits)
{
    return build_constant(BUILDER(statement), bits);
}

struct operand statement_temporary(struct statement *statement, enum type type)
{
    return kernel_new_cells(statement->parser->kernel, type);
}

struct operand statement_carry(struct statement *statement)
{
    return (struct operand){statement->parser->carry, CELL_ZERO};
}

void statement_emit(struct statement *statement, struct instruction instruction)
{
    struct parser *parser = statement->parser;
    if (build_instruction(BUILDER(statement), instruction) >= MAX_SITES)
        parser_fail(parser, "the kernel has more than %d instructions", MAX_SITES);
    if (parser->kernel->cell_count > MAX_CELLS)
        parser_fail(parser, "the kernel has more than %d registers", MAX_CELLS);
}

struct operand statement_value(struct statement *statement, struct instruction instruction)
{
    instruction.results[0] = statement_temporary(statement, instruction.type);
    statement_emit(statement, instruction);
    return instruction.results[0];
}

void statement_trap(struct statement *statement, const char *reason)
{
    struct builder builder = *BUILDER(statement);
    builder.site.text = reason;
    builder.site.text_size = (uint32_t)strlen(reason);
    build_instruction(&builder, (struct instruction){.op = OP_STOP, .mode = STOP_TRAP});
}

void statement_emit_into(struct statement *statement, struct operand result, struct instruction instruction)
{
    instruction.results[0] = result;
    statement_emit(statement, instruction);
}

void statement_move(struct statement *statement, enum type type, struct operand to, struct operand from)
{
    statement_emit_into(statement, to, OPERATION(MOVE, type, from));
}

struct operand statement_value_of(struct statement *statement, const struct binding *binding)
{
    if (binding->kind == BINDING_REGISTER)
        return binding->cells;
    struct instruction address = {.op = OP_SYMBOL, .type = TYPE_U64, .immediate = binding->offset};
    if (binding->kind == BINDING_MEMORY)
        address = (struct instruction){.op = OP_ADD,
                                       .type = TYPE_U32,
                                       .flags = FLAG_LAYOUT,
                                       .sources = {binding->cells, statement_constant(statement, binding->offset)}};
    else if (binding->kind != BINDING_SYMBOL)
        statement_refuse(statement);
    return statement_value(statement, address);
}

static bool read_special(struct statement *statement, struct token name, struct operand *value)
{
    bool has_axis = name.size > 2 && name.text[name.size - 2] == '.' && strchr("xyz", name.text[name.size - 1]);
    unsigned axis = has_axis ? (unsigned)(name.text[name.size - 1] - 'x') : 0;
    name.size -= has_axis ? 2 : 0;
    for (size_t i = 0; i < COUNT_OF(special_names); i++) {
        if (!token_is(name, special_names[i].ptx) || has_axis != special_has_axes(special_names[i].special))
            continue;
        enum type type = special_names[i].special == SPECIAL_CLOCK ? TYPE_U64 : TYPE_U32;
        *value = statement_value(
            statement,
            (struct instruction){.op = OP_SPECIAL, .type = type, .mode = (uint8_t)(special_names[i].special + axis)});
        return true;
    }
    return false;
}

static void expect_end(struct statement *statement, const struct lexer *cursor)
{
    if (cursor->token.kind != TOKEN_MARK || !strchr(",;})]|", *cursor->token.text))
        statement_refuse(statement);
}

struct operand statement_read_source(struct statement *statement, struct lexer *cursor, enum type type)
{
    struct operand value = no_operand;
    uint64_t bits = 32;
    if (lexer_accept(cursor, "WARP_SZ"))
        return statement_constant(statement, bits);
    bool negated = lexer_accept(cursor, "!");
    if (cursor->token.kind != TOKEN_WORD) {
        if (!ptx_literal(cursor, type, &bits))
            statement_refuse(statement);
        value = statement_constant(statement, type == TYPE_PRED ? bits != 0 : type_truncate(type, bits));
    } else {
        struct token name = lexer_next(cursor);
        const struct binding *binding = parser_lookup(statement->parser, name);
        if (binding)
            value = statement_value_of(statement, binding);
        else if (!read_special(statement, name, &value))
            statement_refuse_because(statement, "the operand %.*s is not supported", (int)name.size, name.text);
        if (lexer_accept(cursor, "+") && lexer_integer(cursor, &bits))
            value = statement_value(statement, OPERATION(ADD, type, value, statement_constant(statement, bits)));
    }
    expect_end(statement, cursor);
    if (type_bits(type) < 64)
        value.high = CELL_ZERO;
    return negated ? statement_value(statement, OPERATION(XOR, TYPE_PRED, value, statement_constant(statement, 1)))
                   : value;
}

struct operand statement_read_result(struct statement *statement, struct lexer *cursor)
{
    if (lexer_accept(cursor, "_"))
        return no_operand;
    const struct binding *binding = parser_lookup(statement->parser, lexer_next(cursor));
    expect_end(statement, cursor);
    if (binding && binding->kind == BINDING_REGISTER)
        return binding->cells;
    statement_refuse(statement);
    return no_operand;
}

struct operand statement_source(struct statement *statement, size_t index, enum type type)
{
    struct lexer cursor = cursor_at(statement, index);
    return statement_read_source(statement, &cursor, type);
}

struct operand statement_result(struct statement *statement, size_t index)
{
    struct lexer cursor = cursor_at(statement, index);
    return statement_read_result(statement, &cursor);
}

struct operand statement_second_result(struct statement *statement, size_t index)
{
    struct lexer cursor = cursor_at(statement, index);
    lexer_next(&cursor);
    return lexer_accept(&cursor, "|") ? statement_read_result(statement, &cursor) : no_operand;
}

uint64_t statement_integer(struct statement *statement, size_t index)
{
    struct lexer cursor = cursor_at(statement, index);
    uint64_t value = 0;
    if (!lexer_integer(&cursor, &value))
        statement_refuse(statement);
    expect_end(statement, &cursor);
    return value;
}

bool ptx_split(struct lexer *lexer, const char *closing, struct lexer *items, size_t room, size_t *count)
{
    *count = 0;
    for (bool starts = true; lexer->token.kind != TOKEN_END && !token_is(lexer->token, closing);) {
        if (starts && (*count)++ < room)
            items[*count - 1] = *lexer;
        struct token token = lexer_next(lexer);
        starts = token_is(token, ",");
        const char *pair = token.kind == TOKEN_MARK ? strchr("({[", *token.text) : NULL;
        if (pair)
            lexer_skip_group(lexer, *pair, (char)(*pair == '(' ? ')' : *pair == '{' ? '}' : ']'));
    }
    bool fits = *count <= room;
    *count = MIN(*count, room);
    return fits;
}

size_t statement_elements(struct statement *statement, size_t index, struct lexer elements[MAX_ELEMENTS])
{
    struct lexer cursor = elements[0] = cursor_at(statement, index);
    size_t count = 1;
    if (lexer_accept(&cursor, "{") && !ptx_split(&cursor, "}", elements, MAX_ELEMENTS, &count))
        statement_refuse(statement);
    return count;
}

void ptx_read_fragment(struct statement *statement, size_t index, size_t count, enum type type,
                       struct operand *registers)
{
    struct lexer elements[MAX_ELEMENTS];
    if (statement_elements(statement, index, elements) != count)
        statement_refuse(statement);
    for (size_t i = 0; i < count && !statement->refusal; i++)
        registers[i] = statement_read_source(statement, &elements[i], type);
}

void ptx_write_fragment(struct statement *statement, size_t count, enum type type, const struct operand *values)
{
    struct lexer elements[MAX_ELEMENTS];
    if (statement_elements(statement, 0, elements) != count)
        statement_refuse(statement);
    for (size_t i = 0; i < count && !statement->refusal; i++)
        statement_move(statement, type, statement_read_result(statement, &elements[i]), values[i]);
}
