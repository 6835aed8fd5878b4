// Takes a statement apart, and finds its decoder.
#include "kernel/ptx/parser.h"

#include <string.h>

static const struct decoder *const decoder_tables[] = {ptx_move_decoders,
                                                       ptx_memory_decoders,
                                                       ptx_control_decoders,
                                                       ptx_comparison_decoders,
                                                       ptx_conversion_decoders,
                                                       ptx_integer_decoders,
                                                       ptx_warp_decoders,
                                                       ptx_matrix_decoders,
                                                       ptx_tile_decoders,
                                                       ptx_async_decoders,
                                                       ptx_texture_decoders,
                                                       ptx_tensor_memory_decoders,
                                                       NULL};

static void read_opcode(struct statement *statement, struct token word)
{
    statement->whole_opcode = statement->opcode = word;
    const char *end = word.text + word.size;
    struct token *part = &statement->opcode;
    for (const char *dot; (dot = memchr(part->text, '.', (size_t)(end - part->text)));) {
        if (statement->modifier_count == MAX_MODIFIERS) {
            statement_refuse(statement);
            return;
        }
        part->size = (uint32_t)(dot - part->text);
        part = &statement->modifiers[statement->modifier_count++];
        *part = (struct token){TOKEN_WORD, (uint32_t)(end - dot - 1), dot + 1};
    }
}

static const struct decoder *decoder_of(const struct statement *statement)
{
    for (size_t i = 0; decoder_tables[i]; i++)
        for (const struct decoder *row = decoder_tables[i]; row->opcode; row++)
            if (statement_is(statement, row->opcode))
                return row;
    return NULL;
}

static void decode(struct statement *statement)
{
    enum op op = 0;
    while (op < OP_COUNT && !(op_facts[op].ptx && statement_is(statement, op_facts[op].ptx)))
        op++;
    const struct decoder *decoder = op < OP_COUNT ? NULL : decoder_of(statement);
    if (decoder && decoder->operand_count)
        lower_expect_operands(statement, decoder->operand_count);
    if (decoder)
        decoder->decode(statement);
    else if (op < OP_COUNT)
        ptx_decode_operation(statement, op, op_facts[op].traits);
    else if (statement_is(statement, "mad")) // fma, under the name that also takes integers
        ptx_decode_operation(statement, OP_MULTIPLY_ADD, ON_INTEGERS | ON_FLOATS);
    else if (statement_is(statement, "call") && statement->operand_count)
        ptx_decode_call(statement);
    else if (!ptx_decode_video(statement))
        statement_refuse(statement);
    for (size_t i = 0; i < statement->modifier_count; i++)
        if (statement->modifiers[i].size)
            statement_refuse(statement);
}

void parser_read_statement(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct statement statement = {.parser = parser, .text = lexer->token.text};
    if (lexer_accept(lexer, "@")) {
        statement.guard_negated = lexer_accept(lexer, "!");
        const struct binding *guard = parser_lookup(parser, lexer_next(lexer));
        if (guard && guard->kind == BINDING_REGISTER)
            statement.guard = guard->cells.low;
        else
            parser_fail(parser, "a guard in the PTX is not a declared predicate");
    }
    read_opcode(&statement, lexer_next(lexer));
    // Inline assembly may put spaces before modifiers.
    while (lexer->token.kind == TOKEN_DIRECTIVE && statement.modifier_count < MAX_MODIFIERS) {
        struct token modifier = lexer_next(lexer);
        statement.modifiers[statement.modifier_count++] =
            (struct token){TOKEN_WORD, modifier.size - 1, modifier.text + 1};
    }
    if (!ptx_split(lexer, ";", statement.operands, MAX_OPERANDS, &statement.operand_count))
        statement_refuse(&statement);
    statement.text_size = (uint32_t)(lexer_next(lexer).text - statement.text);

    struct kernel *kernel = parser->kernel;
    size_t first = kernel->code.count;
    if (!statement.refusal)
        decode(&statement);
    if (!statement.refusal)
        return;
    // Labels and calls may already refer to what was emitted, so it stays, behind the stop.
    statement_emit(&statement, (struct instruction){.op = OP_STOP});
    for (size_t site = first; site < kernel->code.count; site++) {
        kernel->sites.items[site].text = statement.refusal;
        kernel->sites.items[site].text_size = (uint32_t)strlen(statement.refusal);
        if (kernel->code.items[site].op != OP_BRANCH)
            kernel->code.items[site] = kernel->code.items[kernel->code.count - 1];
    }
}
