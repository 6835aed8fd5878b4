// A kernel as a whole: its parameters, its body, and the functions and variables that those lead to.
#include "kernel/ptx/parser.h"
#include "kernel/target/target.h"

#include <stdlib.h>

// Hopper keeps the first kilobyte of shared memory for itself, so no variable has address 0.
enum { FIRST_SHARED_OFFSET = 1024, DYNAMIC_SHARED_ALIGNMENT = 16 };

// One to three sizes. Returns their product, which is more than any block's when one is out of range.
static uint64_t read_sizes(struct lexer *lexer, uint32_t sizes[3])
{
    uint64_t product = 1, size;
    for (unsigned axis = 0; axis < 3; axis++) {
        bool given = (!axis || lexer_accept(lexer, ",")) && lexer_integer(lexer, &size);
        sizes[axis] = !given ? 1 : size - 1 < MAX_BLOCK_THREADS ? (uint32_t)size : MAX_BLOCK_THREADS + 1;
        product *= sizes[axis];
    }
    return product;
}

static void read_launch_directives(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    const uint32_t *cluster = parser->kernel->cluster;
    bool counts_clusters = false;
    while (lexer->token.kind != TOKEN_END && !lexer_accept(lexer, "{")) {
        struct token directive = lexer_next(lexer);
        if (token_is(directive, ".reqntid") && read_sizes(lexer, parser->kernel->block) > MAX_BLOCK_THREADS)
            parser_fail(parser, "the kernel requires a block size that no GPU has");
        if (token_is(directive, ".reqnctapercluster") &&
            read_sizes(lexer, parser->kernel->cluster) > MAX_CLUSTER_BLOCKS)
            parser_fail(parser, "the kernel requires a cluster size that no GPU has");
        counts_clusters |= token_is(directive, ".blocksareclusters");
    }
    if (counts_clusters && cluster[0] * cluster[1] * cluster[2] > 1)
        parser_fail(parser, "a grid that counts clusters, and not blocks, is not supported");
}

static void read_entry(struct parser *parser, const struct definition *definition)
{
    struct kernel *kernel = parser->kernel;
    struct body body = {.function = definition};
    struct lexer *lexer = &parser->lexer;
    parser->body = &body;
    *lexer = definition->signature;
    lexer_next(lexer);
    parser_open_scope(parser);
    bool more = lexer_accept(lexer, "(") && !token_is(lexer->token, ")");
    for (struct declaration parameter; more; more = lexer_accept(lexer, ",")) {
        if (!ptx_declaration(lexer, &parameter) || parameter.size > MAX_PARAMETER_BYTES ||
            kernel->parameter_size > MAX_PARAMETER_BYTES) {
            parser_fail(parser, "the kernel's parameters are malformed or larger than %d bytes", MAX_PARAMETER_BYTES);
            break;
        }
        uint32_t offset = target_parameter_offset(kernel->architecture, kernel->parameter_size, parameter.alignment);
        kernel->overaligned |= parameter.alignment > PARAMETERS_ALIGNMENT;
        parser_bind(parser, parameter.name,
                    (struct binding){BINDING_MEMORY, parameter, .space = SPACE_PARAMETER, .offset = offset});
        kernel->parameter_size = offset + (uint32_t)parameter.size;
    }
    read_launch_directives(parser);
    parser_read_bound_body(parser, &body);
    statement_emit(&(struct statement){.parser = parser, .text = "ret;", .text_size = 4},
                   (struct instruction){.op = OP_EXIT});
}

// An indirect call can reach any function that a table or a vtable names.
static void add_function_tables(struct parser *parser)
{
    LIST_EACH(variable, parser->program->initialized)
        for (struct lexer lexer = (*variable)->declaration.initializer;
             lexer.token.kind != TOKEN_END && !token_is(lexer.token, ";");) {
            struct token name = lexer_next(&lexer);
            const struct definition *target =
                name.kind == TOKEN_WORD ? program_find(parser->program, (*variable)->unit, name) : NULL;
            if (target && target->declaration.storage == STORAGE_FUNCTION && !target->is_kernel) {
                parser_symbol(parser, *variable);
                break;
            }
        }
}

static void read_functions(struct parser *parser)
{
    struct kernel *kernel = parser->kernel;
    bool has_tables = false;
    for (size_t done = 0; !kernel->problem;) {
        if (parser->calls_indirectly && !has_tables)
            add_function_tables(parser);
        has_tables = parser->calls_indirectly;
        parser_read_initializers(parser, done);
        size_t known = kernel->symbols.count;
        if (done == known)
            break;
        for (; done < known && !kernel->problem; done++) {
            const struct definition *function = parser->symbol_definitions.items[done];
            if (function->declaration.storage == STORAGE_FUNCTION && !function->is_external && !function->is_kernel)
                parser_read_function(parser, (uint32_t)done);
        }
    }
    LIST_EACH(call, parser->calls)
        kernel->code.items[*call].immediate = kernel->symbols.items[kernel->code.items[*call].immediate].entry;
}

static void release_parser(struct parser *parser)
{
    table_release(&parser->bindings);
    table_release(&parser->module_bindings);
    table_release(&parser->constants);
    free(parser->scopes.items);
    free(parser->label_uses.items);
    free(parser->symbol_definitions.items);
    free(parser->calls.items);
    arena_release(&parser->arena);
}

static void put_rank_in_addresses(struct parser *parser)
{
    struct statement statement = {.parser = parser, .text = ".entry", .text_size = sizeof ".entry" - 1};
    const struct builder *builder = BUILDER(&statement);
    struct operand rank =
        build_value(builder, (struct instruction){.op = OP_SPECIAL, .type = TYPE_U32, .mode = SPECIAL_RANK});
    struct operand origin = build_with_number(builder, OP_SHIFT_LEFT, rank, RANK_SHIFT);
    parser->shared_origin = origin.low;
    parser->dynamic_shared =
        build_value(builder, OPERATION(ADD, TYPE_U32, origin, {parser->dynamic_shared, CELL_ZERO})).low;
}

static struct kernel *read_kernel(struct program *program, const char *name, bool in_pairs)
{
    struct kernel *kernel = allocate(1, sizeof *kernel);
    kernel->name = arena_text(&kernel->arena, name);
    const struct definition *definition = table_get(&program->exported, hash_text(name));
    if (!definition || !definition->is_kernel) {
        kernel->problem = program->problem ? program->problem : "the kernel has no PTX";
        return kernel;
    }
    kernel->compiler = definition->unit->compiler;
    kernel->architecture = definition->unit->architecture;
    kernel->release = definition->unit->release;
    kernel->unoptimised = definition->unit->unoptimised;
    kernel->cell_count = 1;
    kernel->shared_size = FIRST_SHARED_OFFSET;
    struct parser parser = {.program = program, .kernel = kernel, .dynamic_shared_alignment = DYNAMIC_SHARED_ALIGNMENT};
    // Where dynamic shared memory starts is known last, so this constant is filled in then.
    parser.dynamic_shared = kernel->cell_count++;
    LIST_ADD(kernel->constants, (struct constant){parser.dynamic_shared, 0});
    parser.callee_frame = kernel->cell_count++;
    parser.return_site = kernel->cell_count++;
    parser.carry = kernel->cell_count++;
    if (in_pairs)
        put_rank_in_addresses(&parser);

    read_entry(&parser, definition);
    read_functions(&parser);
    kernel->shared_size =
        (kernel->shared_size + parser.dynamic_shared_alignment - 1) & ~(parser.dynamic_shared_alignment - 1);
    kernel->constants.items[0].bits = kernel->shared_size;
    release_parser(&parser);
    return kernel;
}

// That a kernel works in pairs shows only as it is read, and changes the addresses of all its shared variables.
struct kernel *ptx_kernel(struct program *program, const char *name)
{
    struct kernel *kernel = read_kernel(program, name, false);
    if (!kernel->works_in_pairs)
        return kernel;
    kernel_free(kernel);
    return read_kernel(program, name, true);
}
