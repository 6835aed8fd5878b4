#include "engine/compiled/compiled.h"
#include "engine/compiled/graph.h"

#include <string.h>

struct naming {
    struct arena *arena;
    struct graph *graph, *forward; // the second is NULL, unless the first is a backward graph
    struct generated_call call;
    const struct wire_names *where;
};

void compiled_take(struct compiled *compiled, enum message_type type, const struct wire_graph *message, size_t size)
{
    struct arena *arena = &compiled->arena;
    const char *texts[3], *at = (const char *)(message + 1), *end = (const char *)message + size;
    for (size_t i = 0; i < COUNT_OF(texts); i++, at += strlen(at) + 1) {
        if (at >= end || !memchr(at, '\0', (size_t)(end - at)))
            return;
        texts[i] = at;
    }
    void **known = table_at(type == MESSAGE_GRAPH ? &compiled->graphs : &compiled->fusions, message->id);
    if (*known)
        return;
    if (type == MESSAGE_GRAPH) {
        graph_read(*known = arena_allocate(arena, 1, sizeof(struct graph)), arena, texts[0], texts[1], texts[2]);
    } else {
        struct named_call call = fusion_read(arena, texts[0], texts[1], texts[2]);
        *known = arena_copy(arena, &call, sizeof call);
    }
}

static bool is_like_node(const struct term *node, const struct term *like)
{
    return node && node->op && (!like || (strcmp(node->op, like->op) == 0 && strcmp(node->code, like->code) == 0));
}

// A source is a traced node. In a backward graph it is that graph's own, unless it is computed again from the forward
// one.
static struct written written_at(const struct naming *naming, const char *source, const struct term *like)
{
    const struct term *node = naming->forward ? table_get(&naming->graph->nodes_by_name, hash_text(source)) : NULL;
    if (is_like_node(node, like))
        return written_for_gradient(naming->arena, naming->forward, naming->graph, node);
    const struct written *traced =
        table_get(&(naming->forward ? naming->forward : naming->graph)->traced_by_name, hash_text(source));
    bool doubtful = naming->forward && like && traced && (!traced->code || strcmp(traced->code, like->code) != 0);
    return traced && !doubtful ? *traced : (struct written){0};
}

// Layers share a kernel, and each call lists its own sources in the same order.
static struct written written_for(const struct naming *naming, const struct term *node)
{
    const struct generated_call *call = &naming->call;
    size_t index = (size_t)table_get(&call->kernel->source_of, (uintptr_t)node);
    return index && call->source_count == call->kernel->source_count
               ? written_at(naming, call->sources[index - 1], node)
               : (struct written){0};
}

// A library's kernel does the last node, after some that only reshape.
static struct written written_for_all(const struct naming *naming)
{
    const struct generated_call *call = &naming->call;
    struct written all = {0};
    for (size_t i = 0; i < call->source_count; i++) {
        struct written written = written_at(naming, call->sources[i], NULL);
        all = i && call->kernel ? written_in_both(naming->arena, all, written) : written;
    }
    return all;
}

static struct names names_for(const struct naming *naming, struct written written)
{
    const char *outer = naming->where->in_layer ? naming->where->module : NULL, *module = written.module;
    if (module && *module && outer)
        module = written.from_self ? arena_format(naming->arena, "%s.%s", outer, module) : NULL;
    return (struct names){.module = module && *module ? module : NULL, written.line, written.package};
}

static struct fused_line fuse(const struct naming *naming, const struct match *match)
{
    struct written written = written_for(naming, match->nodes[0]);
    for (size_t i = 1; i < match->count; i++)
        written = written_in_both(naming->arena, written, written_for(naming, match->nodes[i]));
    struct fused_line fused = {(uint32_t)match->line, NULL, names_for(naming, written)};
    // A backward node keeps the name that says so.
    fused.names.op = naming->forward ? NULL : arena_format(naming->arena, "aten::%s", match->nodes[0]->op);
    return fused;
}

static void find_outputs(const struct naming *naming, struct named_call *named)
{
    const struct generated_call *call = &naming->call;
    named->outputs = arena_allocate(naming->arena, call->argument_count, sizeof *named->outputs);
    for (size_t i = 0;
         i < MIN(call->argument_count, call->kernel->parameter_count) && strstr(call->kernel->parameters[i], "_ptr");
         i++) {
        struct output output = {.parameter = i};
        if (strstr(call->kernel->parameters[i], "out_ptr") &&
            generated_type(call->kernel, call->kernel->parameters[i], &output.tensor) &&
            generated_layout(naming->graph, naming->where->graph_line, call->arguments[i], &output.tensor))
            named->outputs[named->output_count++] = output;
    }
}

static const struct named_call *call_at(struct compiled *compiled, const struct wire_names *where)
{
    struct graph *graph = where->graph_line ? table_get(&compiled->graphs, where->graph) : NULL;
    if (!graph)
        return where->fusion ? table_get(&compiled->fusions, where->fusion) : NULL;
    void **slot = table_at(&compiled->calls,
                           hash_pair(hash_pair(where->graph, where->forward_graph),
                                     hash_pair(where->graph_line, where->in_layer ? hash_text(where->module) : 0)));
    if (*slot)
        return *slot;
    struct arena *arena = &compiled->arena;
    // A checkpointed layer runs its forward graph again in the backward pass.
    struct graph *forward = graph->traced_count ? NULL : table_get(&compiled->graphs, where->forward_graph);
    struct naming naming = {arena, graph, forward, generated_call_at(arena, graph, where->graph_line), where};
    struct named_call *named = *slot = arena_allocate(arena, 1, sizeof *named);
    named->names = names_for(&naming, written_for_all(&naming));
    if (!naming.call.kernel)
        return named;
    named->fused = arena_allocate(arena, naming.call.kernel->match_count, sizeof *named->fused);
    for (; named->fused_count < naming.call.kernel->match_count; named->fused_count++)
        named->fused[named->fused_count] = fuse(&naming, &naming.call.kernel->matches[named->fused_count]);
    find_outputs(&naming, named);
    return named;
}

void compiled_name(struct compiled *compiled, const struct wire_names *where, struct launch *launch)
{
    const struct named_call *named = call_at(compiled, where);
    if (!named)
        return;
    launch->call.names = names_refined(launch->call.names, &named->names);
    launch->fused = named->fused;
    launch->fused_count = named->fused_count;
}

size_t compiled_outputs(struct compiled *compiled, const struct wire_names *where, const struct launch *launch,
                        struct tensor *tensors, size_t room)
{
    const struct named_call *named = call_at(compiled, where);
    size_t count = 0;
    for (; named && count < MIN(named->output_count, room); count++) {
        size_t offset = named->outputs[count].parameter * sizeof(uint64_t);
        if (offset + sizeof(uint64_t) > launch->parameters_size)
            break;
        struct tensor *tensor = memcpy(&tensors[count], &named->outputs[count].tensor, sizeof *tensor);
        memcpy(&tensor->address, launch->parameters + offset, sizeof tensor->address);
        tensor->operation = where->operation;
        tensor->storage_end = tensor->address + tensor_extent(tensor);
    }
    return count;
}

void compiled_release(struct compiled *compiled)
{
    TABLE_EACH(entry, compiled->graphs) {
        generated_release(entry->value);
        graph_release(entry->value);
    }
    table_release(&compiled->graphs);
    table_release(&compiled->calls);
    table_release(&compiled->fusions);
    arena_release(&compiled->arena);
}
