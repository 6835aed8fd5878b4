// The Python file that Inductor generates for a graph: its kernels, each under a comment that lists its nodes; and the
// function that makes buffers and calls those kernels.
#include "engine/compiled/graph.h"
#include "event/dtypes.h"

#include <stdlib.h>
#include <string.h>

enum { COMMENT_DISTANCE = 8, ALIASES_MAX = 4096 };

static bool starts(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

// Returns false, and leaves the count alone, for any other line.
static bool read_sources(struct arena *arena, const char *line, char ***sources, size_t *count)
{
    const char *list = *line == '#' ? strstr(line, " Source Nodes: [") : NULL;
    if (list)
        *sources = split_list(arena, strchr(list, '[') + 1, count);
    return list;
}

// "#   x => sqrt, mul".
static void read_mapping(struct arena *arena, const struct graph *graph, struct generated_kernel *kernel,
                         const char *line)
{
    size_t count, index = 0;
    const char *source = text_between(arena, line, "#   ", " => ");
    char **names = split_list(arena, source ? strstr(line, " => ") + strlen(" => ") : NULL, &count);
    while (source && index < kernel->source_count && strcmp(kernel->sources[index], source) != 0)
        index++;
    for (size_t i = 0; i < count && index < kernel->source_count; i++)
        *table_at(&kernel->source_of, (uintptr_t)table_get(&graph->nodes_by_name, hash_text(names[i]))) =
            (void *)(index + 1);
}

// The text between the quotes is also the kernel's own file.
static void read_kernel(struct arena *arena, const struct graph *graph, size_t first, struct generated_kernel *kernel)
{
    size_t comment = first, end = first + 1;
    LIST(struct term *) nodes = {0};
    while (comment && *graph->lines[comment - 1] == '#')
        comment--;
    for (char **line = graph->lines + comment; line < graph->lines + first; line++) {
        const char *name = strstr(*line, "= call_function[") ? text_between(arena, *line, "#   %", " ") : NULL;
        struct term *node = name ? table_get(&graph->nodes_by_name, hash_text(name)) : NULL;
        if (node)
            LIST_ADD(nodes, node);
        else if (!read_sources(arena, *line, &kernel->sources, &kernel->source_count))
            read_mapping(arena, graph, kernel, *line);
    }
    for (; end < graph->line_count && !starts(graph->lines[end], "'''"); end++)
        if (starts(graph->lines[end], "triton_meta="))
            kernel->signature = graph->lines[end];
        else if (starts(graph->lines[end], "def ") &&
                 starts(graph->lines[end] + strlen("def "), leading_name(arena, graph->lines[first])) &&
                 strchr(graph->lines[end], '('))
            kernel->parameters = split_list(arena, strchr(graph->lines[end], '(') + 1, &kernel->parameter_count);
    const char *call = arena_format(arena, "%s.run(", leading_name(arena, graph->lines[first]));
    for (size_t line = end; line < graph->line_count && !kernel->arguments; line++)
        if (starts(graph->lines[line], call))
            kernel->arguments = split_list(arena, graph->lines[line] + strlen(call), &kernel->argument_count);
    kernel->matches = match_statements(arena, kernel, graph->lines + first, end - first, nodes.items, nodes.count,
                                       &kernel->match_count);
    free(nodes.items);
}

static const struct generated_kernel *kernel_named(struct arena *arena, struct graph *graph, const char *name)
{
    struct generated_kernel *kernel = table_get(&graph->kernels, hash_text(name));
    for (size_t line = 0; !kernel && line < graph->line_count; line++)
        if (starts(graph->lines[line], name) && starts(graph->lines[line] + strlen(name), " = async_compile.triton(")) {
            *table_at(&graph->kernels, hash_text(name)) = kernel = arena_allocate(arena, 1, sizeof *kernel);
            read_kernel(arena, graph, line, kernel);
        }
    return kernel;
}

struct generated_call generated_call_at(struct arena *arena, struct graph *graph, size_t line)
{
    struct generated_call call = {0};
    if (!line || line > graph->line_count)
        return call;
    const char *text = graph->lines[--line], *name = leading_name(arena, text);
    if (starts(text + strlen(name), ".run(")) {
        call.kernel = kernel_named(arena, graph, name);
        call.arguments = split_list(arena, strchr(text, '(') + 1, &call.argument_count);
    }
    // Only the choice of a stream, and other comments, lie between a call and its own.
    for (size_t above = line; above-- && line - above <= COMMENT_DISTANCE &&
                              (*graph->lines[above] == '#' || strstr(graph->lines[above], "get_raw_stream(")) &&
                              !read_sources(arena, graph->lines[above], &call.sources, &call.source_count);)
        continue;
    return call;
}

static bool read_numbers(struct arena *arena, const char *tuple, uint64_t numbers[TENSOR_RANK_MAX], size_t *count)
{
    char **items = split_list(arena, tuple + 1, count), *end = "";
    for (size_t i = 0; i < MIN(*count, TENSOR_RANK_MAX) && !*end; i++)
        numbers[i] = strtoull(items[i], &end, 10);
    return *tuple == '(' && *count <= TENSOR_RANK_MAX && !*end;
}

static bool read_layout(struct arena *arena, char **shape_and_strides, struct tensor *tensor)
{
    size_t rank, stride_count;
    bool read = read_numbers(arena, shape_and_strides[0], tensor->shape, &rank) &&
                read_numbers(arena, shape_and_strides[1], tensor->strides, &stride_count) && rank == stride_count;
    tensor->rank = read ? (uint8_t)rank : 0;
    return read;
}

// `'out_ptr0': '*fp32'`.
bool generated_type(const struct generated_kernel *kernel, const char *parameter, struct tensor *tensor)
{
    struct arena arena = {0};
    const char *type = kernel->signature
                           ? text_between(&arena, kernel->signature, arena_format(&arena, "'%s': '*", parameter), "'")
                           : NULL;
    type = type && starts(type, "fp") ? arena_format(&arena, "f%s", type + strlen("fp")) : type;
    type = type && *type == 'i' ? arena_format(&arena, "s%s", type + 1) : type;
    for (const struct dtype *dtype = dtypes; type && dtype < dtypes + COUNT_OF(dtypes); dtype++)
        if (strcmp(type, dtype->name) == 0) {
            memcpy(tensor->dtype, dtype->name, sizeof tensor->dtype);
            tensor->element_size = dtype->size;
        }
    arena_release(&arena);
    return tensor->element_size;
}

// `buf1 = empty_strided_cuda((4, 16), (16, 1), torch.float32)`; `buf2 = buf1; del buf1`; and
// `buf3 = reinterpret_tensor(buf2, (64, ), (1, ), 0); del buf2`. An input has `assert_size_stride(arg0, (64, ), (1,
// ))`.
bool generated_layout(const struct graph *graph, size_t line, const char *name, struct tensor *tensor)
{
    struct arena arena = {0};
    bool has_layout = false;
    for (size_t at = MIN(line, graph->line_count), aliases = 0; at-- && aliases < ALIASES_MAX;) {
        const char *text = graph->lines[at];
        bool assigns = starts(text, name) && starts(text + strlen(name), " = ");
        if (!assigns && !starts(text, "assert_size_stride("))
            continue;
        text += assigns ? strlen(name) + strlen(" = ") : 0;
        const char *head = leading_name(&arena, text);
        size_t count, skipped = !starts(head, "empty_strided");
        char **arguments = split_list(&arena, text[strlen(head)] == '(' ? text + strlen(head) + 1 : NULL, &count);
        if (assigns && !count) {
            name = head;
            aliases++;
        } else if (assigns || (count && strcmp(*arguments, name) == 0)) {
            has_layout = count > 2 && is_like(head, "@(empty_strided*|reinterpret_tensor|assert_size_stride)") &&
                         read_layout(&arena, arguments + skipped, tensor);
            break;
        }
    }
    arena_release(&arena);
    return has_layout;
}

void generated_release(struct graph *graph)
{
    TABLE_EACH(entry, graph->kernels)
        table_release(&((struct generated_kernel *)entry->value)->source_of);
    table_release(&graph->kernels);
}
