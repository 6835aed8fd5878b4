// Inductor writes a statement or two for each node, in an order of its own. So a statement is matched with the nodes
// that do the same, by how far what goes into them, and what is done with their results, agree.
#include "engine/compiled/graph.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEPTH_BEFORE = 4, DEPTH_AFTER = 3, USES_KEPT = 4, CONSTANT_WEIGHT = 2, PAIRS_MAX = 1 << 18, PASSES_MAX = 64 };

// A term without what only moves, reshapes or converts it.
struct shape {
    const struct term *term;
    const char *op; // NULL for an input or a constant
    bool is_constant;
    double constant;
    struct shape *operands[TERM_OPERANDS];
    struct use {
        const struct shape *user;
        size_t position;
    } uses[USES_KEPT];
    size_t use_count;
    struct match match;
};

static bool only_passes(const struct term *term)
{
    return term->op && term->operands[0] &&
           is_like(term->op,
                   "@(to|store|same|broadcast_to|full|getitem|convert_element_type|?(_unsafe_)view|reshape|permute|"
                   "expand|?(un)squeeze|slice|select|clone|alias|copy|split*|as_strided)");
}

// One name for what ATen and Triton call differently.
static const char *common_op(const char *op)
{
    static const char *const rows[][2] = {{"sqrt_rn", "sqrt"},
                                          {"@(div_rn|truediv|reciprocal)", "div"},
                                          {"@(mean|var*|welford*)", "sum"},
                                          {"@(relu|clamp_min)", "maximum"},
                                          {"clamp_max", "minimum"},
                                          {"@(max2|max)", "amax"},
                                          {"@(min2|min)", "amin"},
                                          {"*online_softmax*", "online_softmax"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (is_like(op, rows[i][0]))
            return rows[i][1];
    return op;
}

static struct shape *constant_shape(struct arena *arena, double constant)
{
    return arena_copy(arena, &(struct shape){.is_constant = true, constant}, sizeof(struct shape));
}

// A term that has no shape yet is outside the kernel.
static struct shape *shape_of(struct arena *arena, const struct table *shapes, const struct term *term)
{
    for (unsigned i = 0; term && only_passes(term) && i < PASSES_MAX; i++)
        term = term->operands[0];
    struct shape *known = table_get(shapes, (uintptr_t)term);
    return !term || known      ? known
           : term->is_constant ? constant_shape(arena, term->constant)
                               : arena_copy(arena, &(struct shape){.term = term}, sizeof *known);
}

// As Inductor lowers them.
static void lower(struct arena *arena, struct shape *shape)
{
    const char *op = shape->term->op;
    struct shape **operands = shape->operands;
    bool by_constant = operands[1] && operands[1]->is_constant;
    if (is_like(op, "@(reciprocal|relu)")) {
        operands[1] = operands[0];
        operands[0] = constant_shape(arena, strcmp(op, "relu") != 0);
    } else if (by_constant && strcmp(shape->op, "div") == 0) {
        shape->op = "mul";
        operands[1] = constant_shape(arena, 1 / operands[1]->constant);
    } else if (by_constant && strcmp(op, "pow") == 0 && operands[1]->constant >= 2 &&
               operands[1]->constant == floor(operands[1]->constant)) {
        shape->op = "mul";
        operands[1] = operands[0];
    } else if (is_like(shape->op, "@(sum|amax|amin|prod|online_softmax)")) {
        operands[1] = operands[2] = NULL;
    }
}

static void add_shape(struct arena *arena, struct table *shapes, const struct term *term)
{
    if (!term->op || only_passes(term))
        return;
    struct shape *shape = arena_copy(arena, &(struct shape){term, .op = common_op(term->op)}, sizeof *shape);
    for (size_t i = 0; i < TERM_OPERANDS; i++)
        shape->operands[i] = shape_of(arena, shapes, term->operands[i]);
    lower(arena, shape);
    for (size_t i = 0; i < TERM_OPERANDS; i++)
        if (shape->operands[i] && shape->operands[i]->use_count < USES_KEPT)
            shape->operands[i]->uses[shape->operands[i]->use_count++] = (struct use){shape, i};
    *table_at(shapes, (uintptr_t)term) = shape;
}

static bool do_the_same(const struct shape *a, const struct shape *b)
{
    return a->op && b->op && strcmp(a->op, b->op) == 0;
}

static int likeness_before(const struct shape *a, const struct shape *b, int depth) // NOLINT(misc-no-recursion)
{
    const double close = 1e-2; // a constant may have been rounded to bfloat16
    if (!a || !b)
        return 0;
    if (a->is_constant || b->is_constant)
        return a->is_constant && b->is_constant &&
                       (a->constant == b->constant || fabs(a->constant - b->constant) < close * fabs(a->constant))
                   ? CONSTANT_WEIGHT
                   : -CONSTANT_WEIGHT;
    // A node's result may be stored and loaded again. Two layers' like operations differ in the inputs that they load.
    if (!a->op)
        return !b->op + CONSTANT_WEIGHT * (!b->op && strcmp(a->term->name, b->term->name) == 0);
    if (!do_the_same(a, b))
        return -1;
    int likeness = 1;
    for (size_t i = 0; depth && i < TERM_OPERANDS; i++)
        likeness += likeness_before(a->operands[i], b->operands[i], depth - 1);
    return likeness;
}

static int likeness_after(const struct shape *a, const struct shape *b, int depth) // NOLINT(misc-no-recursion)
{
    int best = 0;
    for (const struct use *x = a->uses; depth && x < a->uses + a->use_count; x++)
        for (const struct use *y = b->uses; y < b->uses + b->use_count; y++) {
            if (x->position != y->position || !do_the_same(x->user, y->user))
                continue;
            int likeness = 1 + likeness_after(x->user, y->user, depth - 1);
            for (size_t i = 0; i < TERM_OPERANDS; i++)
                likeness += i == x->position ? 0 : likeness_before(x->user->operands[i], y->user->operands[i], 1);
            best = MAX(best, likeness);
        }
    return best;
}

// The same operation alone is no match, unless nothing speaks against it.
static void match_shape(struct arena *arena, struct shape *statement, const struct table *nodes)
{
    LIST(const struct term *) best = {0};
    int most = 1;
    TABLE_EACH(entry, *nodes) {
        const struct shape *node = entry->value;
        if (!do_the_same(statement, node))
            continue;
        int likeness = likeness_before(statement, node, DEPTH_BEFORE) + likeness_after(statement, node, DEPTH_AFTER);
        best.count = likeness > most ? 0 : best.count;
        most = MAX(most, likeness);
        if (likeness == most)
            LIST_ADD(best, node->term);
    }
    statement->match.count = best.count;
    statement->match.nodes = best.count ? arena_copy(arena, best.items, best.count * sizeof(struct term *)) : NULL;
    free(best.items);
}

static bool read_infix(struct arena *arena, struct table *terms, const char *value, struct term *term)
{
    static const char *const signs[][2] = {{" + ", "add"}, {" - ", "sub"}, {" * ", "mul"}, {" / ", "div"},
                                           {" < ", "lt"},  {" <= ", "le"}, {" > ", "gt"},  {" >= ", "ge"},
                                           {" == ", "eq"}, {" != ", "ne"}};
    const char *left = leading_name(arena, value += *value == '('), *rest = value + strlen(left);
    for (size_t i = 0; *left && i < COUNT_OF(signs); i++) {
        if (strncmp(rest, signs[i][0], strlen(signs[i][0])) != 0)
            continue;
        struct term *right = term_for(arena, terms, leading_name(arena, rest + strlen(signs[i][0])));
        // A name with an underscore is the accumulator of a reduction's loop.
        bool accumulates = *left == '_' && !i;
        term->op = accumulates ? "sum" : signs[i][1];
        term->operands[0] = accumulates ? right : term_for(arena, terms, left);
        term->operands[1] = accumulates ? NULL : right;
        return true;
    }
    return false;
}

// `tl_math.log(tmp3)`, `tmp4.to(tl.float16)`, `tl.full([1], 2.0, tl.float32)`, `tl.store(out_ptr0 + x0, tmp9, xmask)`.
static void read_call(struct arena *arena, struct table *terms, const char *value, struct term *term)
{
    size_t count, skipped = 0;
    char *function = text_between(arena, value, "", "("),
         **arguments = split_list(arena, strchr(value, '(') + 1, &count);
    term->op = strrchr(function, '.') ? strrchr(function, '.') + 1 : function;
    if (strcmp(term->op, "to") == 0) {
        term->operands[0] = term_for(arena, terms, leading_name(arena, function));
        return;
    }
    // A masked lane keeps what it had.
    if (count && strcmp(term->op, "where") == 0 && is_like(arguments[0], "*mask*"))
        term->op = "same", skipped = 1;
    else if (count && (is_like(term->op, "@(full|store)") || *arguments[0] == '_'))
        skipped = count > 1 && strcmp(term->op, "sum") != 0 && !is_like(term->op, "@(max|min)2");
    for (size_t i = skipped; i < count && i - skipped < TERM_OPERANDS; i++)
        term->operands[i - skipped] = term_for(arena, terms, arguments[i]);
    if (count && strcmp(term->op, "load") == 0) {
        term->op = NULL;
        term->name = term_for(arena, terms, leading_name(arena, *arguments))->name;
        term->name = term->name ? term->name : "";
    }
}

static struct term *read_statement(struct arena *arena, struct table *terms, const char *line)
{
    const char *name = leading_name(arena, line), *value = strstr(line, " = ");
    bool stores = is_like(line, "tl.store(*");
    if (!stores && (!value || !is_like(name, "?(_)tmp[0-9]*")))
        return NULL;
    value = stores ? line : value + strlen(" = ");
    struct term *term = arena_copy(arena, &(struct term){.name = name}, sizeof *term);
    if (is_like(value, "-tmp*")) {
        *term = (struct term){name, "neg", .operands = {term_for(arena, terms, value + 1)}};
    } else if (!read_infix(arena, terms, value, term)) {
        if (strchr(value, '('))
            read_call(arena, terms, value, term);
        else
            *term = (struct term){name, "same",
                                  .operands = {term_for(arena, terms, arena_copy(arena, value, strcspn(value, "[")))}};
    }
    if (!stores)
        *table_at(terms, hash_text(name)) = term;
    return term;
}

// A conversion or a store stands for the operation whose result it rounds.
struct match *match_statements(struct arena *arena, const struct generated_kernel *kernel, char **lines,
                               size_t line_count, struct term **nodes, size_t node_count, size_t *match_count)
{
    struct arena scratch = {0};
    struct table terms = {0}, statement_shapes = {0}, node_shapes = {0};
    struct term **statements = arena_allocate(&scratch, line_count, sizeof(struct term *));
    struct match *matches = arena_allocate(arena, line_count, sizeof *matches);
    for (size_t i = 0; i < MIN(kernel->parameter_count, kernel->argument_count); i++)
        term_for(&scratch, &terms, kernel->parameters[i])->name = kernel->arguments[i];
    for (size_t i = 0; i < node_count; i++)
        add_shape(&scratch, &node_shapes, nodes[i]);
    for (size_t i = 0; i < line_count; i++)
        if ((statements[i] = read_statement(&scratch, &terms, lines[i])))
            add_shape(&scratch, &statement_shapes, statements[i]);
    TABLE_EACH(entry, statement_shapes)
        if (statement_shapes.entries.count * node_shapes.entries.count <= PAIRS_MAX)
            match_shape(arena, entry->value, &node_shapes);
    *match_count = 0;
    for (size_t i = 0; i < line_count; i++) {
        const struct shape *shape = shape_of(&scratch, &statement_shapes, statements[i]);
        if (shape && shape->match.count)
            matches[(*match_count)++] = (struct match){i + 1, shape->match.nodes, shape->match.count};
    }
    table_release(&terms);
    table_release(&statement_shapes);
    table_release(&node_shapes);
    arena_release(&scratch);
    return matches;
}
