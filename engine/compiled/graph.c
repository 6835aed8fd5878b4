// Reads the ATen graph, as fx.GraphModule.print_readable() has it, and the traced one, as struct wire_graph does.
#include "engine/compiled/graph.h"

#include <stdlib.h>
#include <string.h>

// `log_1: "f32[4]" = torch.ops.aten.log.default(add_1);  add_1 = None`, or `getitem = var_mean[0]`.
static struct term *read_node(struct graph *graph, struct arena *arena, const char *line)
{
    const char *name = leading_name(arena, line), *value = strstr(line, " = ");
    if (!*name || !value || !strchr(": ", line[strlen(name)]) || is_like(name, "@(def|return)"))
        return NULL;
    value += strlen(" = ");
    struct term *node = term_for(arena, &graph->nodes_by_name, name);
    const char *bracket = value + strcspn(value, "([;"), *overload = text_between(arena, value, "torch.ops.", "(");
    if (node->op || node->is_constant)
        return NULL;
    size_t count = 1;
    char **operands = (char *[]){leading_name(arena, value)};
    node->op = *bracket == '[' ? "getitem" : "unknown";
    if (*bracket == '(')
        operands = split_list(arena, bracket + 1, &count);
    if (*bracket == '(' && overload && strchr(overload, '.'))
        node->op = leading_name(arena, strchr(overload, '.') + 1);
    for (size_t i = 0; i < MIN(count, TERM_OPERANDS); i++)
        node->operands[i] = term_for(arena, &graph->nodes_by_name, operands[i]);
    return node;
}

static void read_nodes(struct graph *graph, struct arena *arena, const char *text)
{
    size_t count;
    char **lines = split_lines(arena, text, &count);
    const char *code = "";
    graph->nodes = arena_allocate(arena, count, sizeof(struct term *));
    graph->run_count = 1;
    // Classes inside are subgraphs, with names of their own.
    for (size_t i = 0; i < count && !(i && is_like(lines[i], "class *")); i++) {
        if (*lines[i] == '#') {
            const char *next = strstr(lines[i], ", code: ");
            next = next ? next + strlen(", code: ") : "";
            graph->run_count += strcmp(code, next) != 0;
            code = next;
            continue;
        }
        struct term *node = read_node(graph, arena, lines[i]);
        if (!node)
            continue;
        node->code = code;
        node->run = graph->run_count - 1;
        graph->nodes[graph->node_count++] = node;
    }
}

// Dynamo names a module by the way to it: "L['self'].blocks.0", "getattr(L['model'].layers, '0')", "G['net']['head']".
static void read_module(struct written *written, struct arena *arena, char *way)
{
    const char *module = "";
    bool after_variable = false;
    if (!*way)
        return;
    for (char *part, *rest = way; (part = strsep(&rest, ".[]()', "));) {
        if (is_like(part, "@(|getattr|_modules|_orig_mod|_*_wrapped_module|__self__)") ||
            (!after_variable && is_like(part, "[LG]")))
            continue;
        // A decorator passes the module on as its first argument.
        if (!after_variable && strcmp(part, "args") == 0)
            continue;
        if (!after_variable)
            written->from_self = is_like(part, "@(self|fn|0)");
        else
            module = *module ? arena_format(arena, "%s.%s", module, part) : part;
        after_variable = true;
    }
    written->module = module;
}

void written_inside(struct written *written, struct source_line source)
{
    bool installed = is_like(source.file, "*/@(site|dist)-packages/*");
    if (installed && !is_like(source.file, "*-packages/@(torch|jax)/*")) {
        written->package = source;
    } else if (!installed && !is_like(source.file, "@(*/lib/python3*|<*)")) {
        written->line = source;
        written->package = (struct source_line){0};
    }
}

// A frame of a traceback is `File "model.py", line 9, in forward`, and then that line's text.
static void read_frame(struct written *written, struct arena *arena, const char *frame, const char *code)
{
    const char *file = text_between(arena, frame, "File \"", "\", line ");
    if (!file)
        return;
    struct source_line source = {file, (uint32_t)strtoul(strstr(frame, "\", line ") + strlen("\", line "), NULL, 10),
                                 0};
    written->code = code;
    written_inside(written, source);
}

static void read_traced(struct graph *graph, struct arena *arena, const char *text)
{
    size_t count, room = 0;
    char **lines = split_lines(arena, text, &count);
    for (size_t i = 0; i < count; i++)
        room += *lines[i] == '\t';
    graph->traced = arena_allocate(arena, room, sizeof *graph->traced);
    struct written *latest = NULL;
    for (size_t i = 0; i < count; i++) {
        char *way = *lines[i] == '\t' ? strchr(lines[i] + 1, '\t') : NULL;
        if (way) {
            *way++ = '\0';
            *table_at(&graph->traced_by_name, hash_text(lines[i] + 1)) = latest = &graph->traced[graph->traced_count++];
            read_module(latest, arena, way);
        } else if (latest && i + 1 < count && strncmp(lines[i], "File \"", strlen("File \"")) == 0) {
            read_frame(latest, arena, lines[i], lines[i + 1]);
        }
    }
}

void graph_read(struct graph *graph, struct arena *arena, const char *generated, const char *nodes, const char *traced)
{
    graph->lines = split_lines(arena, generated, &graph->line_count);
    read_nodes(graph, arena, nodes);
    read_traced(graph, arena, traced);
}

static struct source_line line_in_both(struct source_line first, struct source_line second)
{
    return first.file && is_same_line(first, second) ? first : (struct source_line){0};
}

static const char *module_around(struct arena *arena, const char *first, const char *second)
{
    size_t length = 0;
    for (size_t at = 0;; at++) {
        if (strchr("./", first[at]) && strchr("./", second[at]))
            length = at;
        if (!first[at] || first[at] != second[at])
            return first[length] ? arena_copy(arena, first, length) : first;
    }
}

struct written written_in_both(struct arena *arena, struct written first, struct written second)
{
    bool related = first.module && second.module && first.from_self == second.from_self;
    return (struct written){related ? module_around(arena, first.module, second.module) : NULL, first.from_self,
                            line_in_both(first.line, second.line), line_in_both(first.package, second.package),
                            first.code};
}

void graph_release(struct graph *graph)
{
    table_release(&graph->nodes_by_name);
    table_release(&graph->traced_by_name);
}
