// Branches and the ways a thread ends.
#include "kernel/ptx/parser.h"

#include <string.h>

static void branch_to(struct statement *statement, struct token label)
{
    LIST_ADD(statement->parser->label_uses, (struct label_use){(uint32_t)statement->parser->kernel->code.count, label});
    statement_emit(statement, (struct instruction){.op = OP_BRANCH});
}

// A table of targets becomes a chain of comparisons, which every later pass already understands.
static void decode_table_branch(struct statement *statement)
{
    struct operand index = statement_source(statement, 0, TYPE_U32);
    const struct binding *table =
        statement->operand_count == 2 ? parser_lookup(statement->parser, statement->operands[1].token) : NULL;
    if (!table || table->kind != BINDING_TARGETS || statement->guard || statement->refusal) {
        statement_refuse(statement);
        return;
    }
    struct lexer targets = table->declaration.initializer;
    for (uint64_t number = 0; !statement->parser->kernel->problem; number++) {
        struct token label = lexer_next(&targets);
        if (!lexer_accept(&targets, ",")) {
            branch_to(statement, label);
            return;
        }
        statement->guard = statement_value(statement, COMPARISON(RELATION_EQUAL, TYPE_U32, index,
                                                                 statement_constant(statement, number)))
                               .low;
        branch_to(statement, label);
        statement->guard = CELL_ZERO;
    }
}

static void decode_control(struct statement *statement)
{
    struct body *body = statement->parser->body;
    if (statement_is(statement, "bra") && statement->operand_count == 1) {
        branch_to(statement, statement->operands[0].token);
    } else if (statement_is(statement, "brx") && statement_take(statement, "idx")) {
        decode_table_branch(statement);
    } else if (statement_is(statement, "ret") && !body->function->is_kernel) {
        LIST_ADD(body->returns, (uint32_t)statement->parser->kernel->code.count);
        statement_emit(statement, (struct instruction){.op = OP_BRANCH});
    } else if (statement_is(statement, "ret") || statement_is(statement, "exit")) {
        statement_emit(statement, (struct instruction){.op = OP_EXIT});
    } else if (statement_is(statement, "trap") || statement_is(statement, "brkpt")) {
        statement_trap(statement, "the kernel traps");
    } else if (statement_is(statement, "nanosleep")) {
        statement_take(statement, "u32");
    } else if (statement_is(statement, "griddepcontrol")) {
        // Earlier kernels have ended before a launch is replayed, so there is nothing to wait for.
        statement_take_one_of(statement, MODIFIERS("wait", "launch_dependents"));
    } else {
        statement_refuse(statement);
    }
    statement_take(statement, "uni");
}

const struct decoder ptx_control_decoders[] = {{"bra", decode_control, 0},
                                               {"brx", decode_control, 0},
                                               {"ret", decode_control, 0},
                                               {"exit", decode_control, 0},
                                               {"trap", decode_control, 0},
                                               {"brkpt", decode_control, 0},
                                               {"nanosleep", decode_control, 0},
                                               {"griddepcontrol", decode_control, 0},
                                               {0}};
