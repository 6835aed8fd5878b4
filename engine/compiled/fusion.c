// XLA's kernels have no lines. For each, XLA lists the stacks of its operations, merged into a tree:
//
//   - /src/model.py:11:16[forward]
//   -- /src/model.py:5:11[inner] head/log
//
// So an instruction is put down to the operations that could have been lowered to one like it.
#include "engine/compiled/graph.h"

#include <stdlib.h>
#include <string.h>

enum { STACK_MAX = 1024 };

// JAX's primitives, by what they are lowered to.
#define MOVES \
    "broadcast_in_dim|reshape|transpose|squeeze|?(dynamic_)slice|dynamic_update_slice|concatenate|pad|rev|gather|" \
    "iota|split|copy*|neg|abs|and|or|not|xor|stop_gradient|scatter|bitcast_convert_type|" SCOPES
// XLA names a constant after the function or the loop that it is in.
#define SCOPES "?(p)jit[(]*[)]|while|body|cond|closed_call|eval_jaxpr"
// These become ratios of polynomials, over pieces of their range.
#define SERIES "tanh|erf|expm1|sin|cos|tan"
#define SUMS "add|add_any|sub|reduce_sum|cumsum|reduce_window_sum|scatter[-_]add|dot_general|logistic|" SERIES
#define PRODUCTS "mul|div|integer_pow|square|reduce_prod|dot_general|exp|logistic|?(r)sqrt|" SERIES
#define QUOTIENTS "div|integer_pow|logistic|" SERIES
#define CHOICES "max|min|clamp|reduce_m@(ax|in)|argm@(ax|in)|select_n|[lg][te]|eq|ne|is_finite|" SERIES

// The deeds are those of struct fused_line.
static const struct {
    const char *deed, *primitives;
} lowerings[] = {{"add", "@(" SUMS ")"},
                 {"subtract", "@(" SUMS ")"},
                 {"multiply", "@(" PRODUCTS ")"},
                 {"multiply-add", "@(" SUMS "|" PRODUCTS ")"},
                 {"divide", "@(" QUOTIENTS ")"},
                 {"reciprocal", "@(" QUOTIENTS ")"},
                 {"sqrt", "sqrt"},
                 {"rsqrt", "@(?(r)sqrt|div)"},
                 {"exp", "@(exp|logistic|" SERIES ")"},
                 {"exp2", "@(exp|logistic|" SERIES ")"},
                 {"log", "log"},
                 {"min", "@(" CHOICES ")"},
                 {"max", "@(" CHOICES ")"},
                 {"compare", "@(" CHOICES ")"},
                 {"convert", "@(convert_element_type|" SUMS "|" PRODUCTS ")"},
                 {"", "@(" MOVES ")"}};

struct operation {
    const char *primitive;
    struct written written;
};

// Any other primitive, such as erf_inv, may have been lowered to anything.
static bool may_do(const char *primitive, size_t row)
{
    for (size_t other = 0; other < COUNT_OF(lowerings); other++)
        if (is_like(primitive, lowerings[other].primitives))
            return is_like(primitive, lowerings[row].primitives);
    return true;
}

// "jit(step)/encoder/jit(log)/log": the scopes are the module, and the last part is the primitive.
static void read_name(struct operation *operation, struct arena *arena, char *name)
{
    const char *scopes = NULL, *function = NULL, *last = NULL;
    for (const char *part; (part = strsep(&name, "/"));) {
        if (!*part)
            continue;
        if (last && is_like(last, "?(p)jit(*)"))
            function = function ? function : text_between(arena, last, "(", ")");
        else if (last)
            scopes = scopes ? arena_format(arena, "%s/%s", scopes, last) : last;
        last = part;
    }
    operation->primitive = last ? last : "";
    operation->written.module = scopes ? scopes : function;
}

// "/src/model.py:5:11[inner] head/log". Returns what follows the frame, or NULL for a line that is none.
static const char *read_frame(struct written *written, struct arena *arena, const char *line)
{
    for (const char *colon = line; (colon = strchr(colon, ':')); colon++) {
        char *rest;
        uint32_t number = (uint32_t)strtoul(colon + 1, &rest, 10);
        if (rest == colon + 1 || !strchr(":[ ", *rest))
            continue;
        if (*line != '&') // <string> and the like, escaped
            written_inside(written, (struct source_line){arena_copy(arena, line, (size_t)(colon - line)), number, 0});
        rest += strcspn(rest, "[ ");
        rest += *rest == '[' ? strcspn(rest, "]") : 0;
        return rest + strspn(rest, "] ");
    }
    return NULL;
}

// None, unless the whole list is understood.
static size_t read_operations(struct arena *arena, const char *prefix, const char *locations, struct operation **found)
{
    size_t line_count, count = 0, deepest = 0;
    char **lines = split_lines(arena, locations, &line_count);
    struct written *stack = arena_allocate(arena, MIN(line_count, STACK_MAX) + 1, sizeof *stack);
    *found = arena_allocate(arena, line_count, sizeof **found);
    for (size_t i = 0; i < line_count; i++) {
        size_t depth = strspn(lines[i], "-");
        if (!*lines[i])
            continue;
        if (!depth || depth > MIN(deepest + 1, STACK_MAX) || lines[i][depth] != ' ')
            return 0;
        stack[deepest = depth] = stack[depth - 1];
        const char *name = read_frame(&stack[depth], arena, lines[i] + depth + 1);
        if (!name)
            return 0;
        if (*name || i + 1 == line_count || strspn(lines[i + 1], "-") <= depth) {
            (*found)[count].written = stack[depth];
            read_name(&(*found)[count++], arena, arena_format(arena, "%s/%s", prefix, name));
        }
    }
    return count;
}

// What the operations that may do this row's deed have in common; for no row, all of them.
static struct names names_in_common(struct arena *arena, const struct operation *operations, size_t count, size_t row)
{
    struct operation all = {0};
    bool any = false;
    for (const struct operation *each = operations; each < operations + count; each++) {
        if (row < COUNT_OF(lowerings) && !may_do(each->primitive, row))
            continue;
        all.primitive = !any || (all.primitive && !strcmp(all.primitive, each->primitive)) ? each->primitive : NULL;
        all.written = any ? written_in_both(arena, all.written, each->written) : each->written;
        any = true;
    }
    const char *module = all.written.module;
    return (struct names){all.primitive && *all.primitive ? all.primitive : NULL, module && *module ? module : NULL,
                          .origin = all.written.line, .package = all.written.package};
}

// A name is split: the module's title has the part that all its instructions share, and the thunk's the next.
struct named_call fusion_read(struct arena *arena, const char *module, const char *thunk, const char *locations)
{
    const char *outer = text_between(arena, module, "#prefix=", ",hlo_module="),
               *inner = text_between(arena, thunk, "#name=", ",hlo_op=");
    struct operation *operations;
    size_t count = read_operations(arena, arena_format(arena, "%s/%s", outer ? outer : "", inner ? inner : ""),
                                   locations, &operations);
    struct named_call call = {names_in_common(arena, operations, count, COUNT_OF(lowerings)),
                              .fused = arena_allocate(arena, COUNT_OF(lowerings), sizeof *call.fused)};
    for (size_t row = 0; count && *lowerings[row].deed; row++)
        call.fused[call.fused_count++] =
            (struct fused_line){.deed = lowerings[row].deed, .names = names_in_common(arena, operations, count, row)};
    return call;
}
