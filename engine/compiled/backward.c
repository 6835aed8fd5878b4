// A backward node has the text of its forward line, which every layer shares. The tensors that were saved for it tell
// which execution of that line it belongs to. A *run* is the nodes of one such execution.
#include "engine/compiled/graph.h"

#include <stdlib.h>
#include <string.h>

static const size_t NO_RUN = SIZE_MAX;

static bool has_code(const struct written *traced, const char *code)
{
    return traced->code && strcmp(traced->code, code) == 0;
}

// The forward graph's runs are the traced graph's, less some that made no node. Fitted in from the front and from the
// back, each lies between two traced nodes; it is put down to all with its text from the one to the other.
static void fit_runs(struct arena *arena, const struct graph *graph, const char **codes, struct written *runs)
{
    size_t *first = allocate(graph->run_count, sizeof *first), at = 0;
    for (size_t run = 0; run < graph->run_count; run++) {
        while (codes[run] && at < graph->traced_count && !has_code(&graph->traced[at], codes[run]))
            at++;
        first[run] = at;
    }
    bool fits = at < graph->traced_count;
    for (size_t run = graph->run_count, end = graph->traced_count; fits && run--;) {
        if (!codes[run])
            continue;
        while (!has_code(&graph->traced[end - 1], codes[run]))
            end--;
        runs[run] = graph->traced[first[run]];
        for (size_t i = first[run]; i < end; i++)
            if (has_code(&graph->traced[i], codes[run]))
                runs[run] = written_in_both(arena, runs[run], graph->traced[i]);
    }
    free(first);
}

// What the traced nodes of the next execution of a line have in common; without a code when there is none.
static struct written next_execution(struct arena *arena, const struct graph *graph, const char *code, size_t *at)
{
    while (*at < graph->traced_count && !has_code(&graph->traced[*at], code))
        ++*at;
    struct written all = *at < graph->traced_count ? graph->traced[*at] : (struct written){0};
    for (; *at < graph->traced_count && has_code(&graph->traced[*at], code); ++*at)
        all = written_in_both(arena, all, graph->traced[*at]);
    return all;
}

// Passes move nodes about, so the runs may not fit. But where a line has as many as it had executions, they pair off.
static void pair_runs(struct arena *arena, const struct graph *graph, const char **codes, const char *code,
                      struct written *runs)
{
    size_t executions = 0, count = 0, at = 0;
    while (next_execution(arena, graph, code, &at).code)
        executions++;
    for (size_t run = 0; run < graph->run_count; run++)
        count += codes[run] && strcmp(codes[run], code) == 0;
    for (size_t run = at = 0; run < graph->run_count && count == executions; run++)
        if (codes[run] && strcmp(codes[run], code) == 0)
            runs[run] = next_execution(arena, graph, code, &at);
}

static const struct written *place_runs(struct arena *arena, const struct graph *graph)
{
    struct written *runs = arena_allocate(arena, graph->run_count, sizeof *runs);
    const char **codes = allocate(graph->run_count, sizeof *codes);
    struct table paired = {0};
    for (size_t i = 0; i < graph->node_count; i++)
        codes[graph->nodes[i]->run] = *graph->nodes[i]->code ? graph->nodes[i]->code : NULL;
    fit_runs(arena, graph, codes, runs);
    for (size_t run = 0; run < graph->run_count; run++)
        if (codes[run] && !table_get(&paired, hash_text(codes[run]))) {
            *table_at(&paired, hash_text(codes[run])) = &paired;
            pair_runs(arena, graph, codes, codes[run], runs);
        }
    table_release(&paired);
    free(codes);
    return runs;
}

static bool touches(const struct term *node, const struct term *tensor)
{
    bool found = node == tensor;
    for (size_t i = 0; i < TERM_OPERANDS; i++)
        found |= node->operands[i] == tensor;
    return found;
}

// The one run of this line that made or used the tensor.
static size_t run_with(const struct graph *forward, const char *code, const struct term *saved)
{
    const struct term *tensor =
        saved && saved->name ? table_get(&forward->nodes_by_name, hash_text(saved->name)) : NULL;
    size_t run = NO_RUN;
    for (size_t i = 0; tensor && i < forward->node_count; i++) {
        const struct term *node = forward->nodes[i];
        if (!touches(node, tensor) || strcmp(node->code, code) != 0)
            continue;
        if (run != NO_RUN && run != node->run)
            return NO_RUN;
        run = node->run;
    }
    return run;
}

static struct written everywhere(struct arena *arena, const struct graph *forward, const char *code)
{
    struct written all = {0};
    for (const struct written *traced = forward->traced; traced < forward->traced + forward->traced_count; traced++)
        if (has_code(traced, code))
            all = all.code ? written_in_both(arena, all, *traced) : *traced;
    return all;
}

struct written written_for_gradient(struct arena *arena, struct graph *forward, const struct graph *backward,
                                    const struct term *node)
{
    struct written found = {0};
    forward->runs = forward->runs ? forward->runs : place_runs(arena, forward);
    // Its own tensors decide. Failing those, its neighbours' do.
    for (int neighbours = 0; neighbours <= 1 && !found.code; neighbours++) {
        for (size_t i = 0; i < backward->node_count; i++) {
            const struct term *other = backward->nodes[i];
            for (size_t k = 0; (neighbours ? other->run == node->run : other == node) && k <= TERM_OPERANDS; k++) {
                size_t run = run_with(forward, node->code, k < TERM_OPERANDS ? other->operands[k] : other);
                if (run != NO_RUN && forward->runs[run].code)
                    found = found.code ? written_in_both(arena, found, forward->runs[run]) : forward->runs[run];
            }
        }
    }
    return found.code ? found : everywhere(arena, forward, node->code);
}
