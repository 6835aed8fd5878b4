// Follows PyTorch's operators, backward nodes and optimiser steps, so that a launch can be named in the user's terms.
#include "event/peaks.h"
#include "interpose/host.h"
#include "interpose/python_frames.h"
#include "interpose/torch_api.h"
#include "interpose/torch_results.h"
#include "interpose/torch_storage.h"
#include "interpose/work.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

// A backward node loses its forward line when this many more have been made before it runs.
enum { NODES_KEPT = 1 << 17, THREAD_SPACING = 40503 };
enum { OPERATIONS_MAX = 8, OUTPUTS_MAX = 8 };

// An operator that Python called, or a backward node. The operators that those call in turn are not the user's concern.
struct operation {
    const void *record;
    uint64_t number, frame, position;
    uint64_t first_node;
    unsigned results; // how many operators a node has called
    int depth;        // of the operators whose results are its own
    bool is_node;
    struct model_place place; // of a node: where it was made
    uint64_t graph;           // of torch.compile: the one that it has run; of a node, the one that made it
    bool is_compiled;         // a graph of torch.compile has called it
    char name[WIRE_OPERATOR_BYTES];
};

static _Thread_local struct {
    struct operation operations[OPERATIONS_MAX];
    unsigned count, optimisers;
    int depth;       // of all operators
    int shown_depth; // of the innermost one that is still running, and made a launch that the engine has seen
    uint64_t shown;  // the operation that made it; or 0
    bool captured;   // that launch only made a node of a CUDA graph
    void (*measure)(const struct tensor *, uint32_t, uint64_t); // NULL unless the operation has launched something
} thread;

static struct made_node {
    struct node_number number;
    struct model_place place;
    uint64_t graph;
} * made_nodes;

static _Atomic uint64_t operation_count, steps;
static atomic_bool attached;

static struct made_node *slot_of(struct node_number number)
{
    return &made_nodes[(number.sequence + number.thread * THREAD_SPACING) % NODES_KEPT];
}

static bool is_known(struct node_number number)
{
    return memcmp(&slot_of(number)->number, &number, sizeof number) == 0;
}

static struct operation *innermost(void)
{
    return thread.count ? &thread.operations[thread.count - 1] : NULL;
}

static const struct operation *innermost_node(void)
{
    for (unsigned i = thread.count; i--;)
        if (thread.operations[i].is_node)
            return &thread.operations[i];
    return NULL;
}

// Under a backward node, only the Python that it has called counts. What that does not say, the node's origin does.
static struct work work_now(bool may_enter, bool *is_unnamed)
{
    const struct operation *node = innermost_node();
    struct surroundings around;
    struct model_place place = model_place_now(node ? node->frame : 0, may_enter, &around);
    struct work work = {innermost() ? innermost()->name : NULL, place,        node && !place.file,
                        innermost() ? innermost()->number : 0,  around.graph, node ? node->graph : 0,
                        .graph_line = around.graph_line};
    *is_unnamed = around.is_unnamed;
    if (around.graph && innermost() && !innermost()->is_node)
        innermost()->graph = around.graph;
    if (work.is_elsewhere && !place.module) {
        work.place = node->place;
    } else if (work.is_elsewhere) {
        work.place.file = node->place.file;
        work.place.line = node->place.line;
    } else if (node && !place.module) {
        work.place.module = node->place.module;
        work.place.in_layer = node->place.in_layer;
    }
    return work;
}

static struct operation *begin(const void *record, bool is_node)
{
    struct python_frame frame;
    if (!link_is_up() || thread.count == OPERATIONS_MAX)
        return NULL;
    if (!frame_first(0, &frame))
        frame.address = frame.position = 0;
    if (!is_node && innermost() && innermost()->frame == frame.address && innermost()->position == frame.position)
        return NULL;
    // This operator surrounds a node of that name, and adds up what it returns.
    static const char evaluation[] = "autograd::engine::evaluate_function: ";
    const char *name = record_name(record);
    if (strncmp(name, evaluation, strlen(evaluation)) == 0) {
        name += strlen(evaluation);
        is_node = true;
    }
    struct work work = is_node ? (struct work){0} : work_now(true, &(bool){0});
    struct operation *operation = &thread.operations[thread.count++];
    *operation = (struct operation){record,
                                    ++operation_count,
                                    frame.address,
                                    frame.position,
                                    torch_next_node().sequence,
                                    0,
                                    thread.depth + is_node,
                                    is_node,
                                    .place = work.place,
                                    .is_compiled = work.graph || work.graph_line};
    strncpy(operation->name, name, sizeof operation->name - 1);
    return operation;
}

static void finish(const void *record)
{
    unsigned index = thread.count;
    while (index && thread.operations[index - 1].record != record)
        index--;
    if (!index)
        return;
    const struct operation *operation = &thread.operations[thread.count = index - 1];
    struct node_number end = torch_next_node();
    for (struct node_number node = {end.thread, operation->first_node}; node.sequence < end.sequence; node.sequence++)
        if (!is_known(node))
            *slot_of(node) = (struct made_node){node, operation->place, operation->graph};
    thread.shown = 0;
    thread.measure = NULL;
}

static void **operator_starts(void **result, const void *record)
{
    int saved_errno = errno;
    thread.depth++;
    begin(record, false);
    if (*watch_options->digests)
        results_begin_operator(record, thread.depth);
    errno = saved_errno;
    *result = NULL;
    return result;
}

// An operator that has called this one would go on to write the result, with a launch that may be skipped.
static bool is_users_empty(const void *record)
{
    const struct operation *operation = innermost();
    return operation && operation->record == record && !operation->graph && strstr(operation->name, "empty") &&
           fnmatch("aten::?(new_)empty?(_like|_strided)", operation->name, FNM_EXTMATCH) == 0;
}

static void send_outputs(struct tensor *outputs, size_t count)
{
    thread.shown_depth = thread.depth - 1;
    for (struct tensor *output = outputs; output < outputs + count; output++) {
        output->operation = thread.shown;
        if (thread.captured)
            captures_add_output(output);
        else
            tensors_send(output);
    }
}

static void measure_outputs(const struct tensor *outputs, size_t count)
{
    uint32_t site = torch_site();
    for (size_t i = 0; site && i < count; i++)
        thread.measure(&outputs[i], site, steps);
    thread.measure = NULL;
}

static void take_outputs(const void *record)
{
    struct tensor outputs[OUTPUTS_MAX];
    size_t count = record_outputs(record, outputs, OUTPUTS_MAX);
    for (size_t i = count; i--;) {
        storage_note(&outputs[i]);
        if (is_users_empty(record))
            storage_report_empty(&outputs[i]);
    }
    if (thread.shown && thread.depth <= thread.shown_depth)
        send_outputs(outputs, count);
    if (thread.measure && innermost() && innermost()->depth == thread.depth)
        measure_outputs(outputs, count);
}

static void operator_ends(const void *record, void *context)
{
    (void)context;
    int saved_errno = errno;
    if (link_is_up())
        take_outputs(record);
    if (*watch_options->digests)
        results_end_operator(record, thread.depth);
    errno = saved_errno;
    if (innermost() && innermost()->depth == thread.depth)
        innermost()->results++;
    thread.depth--;
    finish(record);
}

static void **node_starts(void **result, const void *record)
{
    struct operation *around = innermost(), *node = begin(record, true);
    struct node_number number;
    if (node && record_node(record, &number) && is_known(number)) {
        bool is_wrapped = around && around->is_node && strcmp(around->name, node->name) == 0;
        node->place = slot_of(number)->place;
        node->graph = slot_of(number)->graph;
        if (is_wrapped)
            around->place = node->place;
    }
    *result = NULL;
    return result;
}

static void node_ends(const void *record, void *context)
{
    (void)context;
    finish(record);
}

// torch.optim.Optimizer wraps each step in such a range. An optimiser that steps others counts once.
static bool is_step(const void *record)
{
    return strncmp(record_name(record), "Optimizer.step#", strlen("Optimizer.step#")) == 0;
}

static void **range_starts(void **result, const void *record)
{
    thread.optimisers += is_step(record);
    *result = NULL;
    return result;
}

static void range_ends(const void *record, void *context)
{
    (void)context;
    if (thread.optimisers && is_step(record) && !--thread.optimisers)
        steps++;
}

void torch_attach(void)
{
    if (!torch_find() || !(made_nodes = calloc(NODES_KEPT, sizeof *made_nodes)))
        return;
    torch_observe(SCOPE_USER, (struct observer_pair){range_starts, range_ends}, false, false);
    if (!watch_options->overhead) {
        torch_observe(SCOPE_OPERATOR, (struct observer_pair){operator_starts, operator_ends}, true,
                      *watch_options->digests);
        torch_observe(SCOPE_BACKWARD, (struct observer_pair){node_starts, node_ends}, false, false);
    }
    attached = true;
}

static bool follows_operators(void)
{
    return attached && !watch_options->overhead;
}

// As against Python that such an operator has called.
static bool is_inside_operator(void)
{
    struct python_frame frame;
    return !frame_first(0, &frame) ||
           (innermost() && innermost()->frame == frame.address && innermost()->position == frame.position);
}

// The stack has not changed since the operator began, and walking it again would take as long as a launch.
static const struct operation *operator_with_known_place(void)
{
    const struct operation *operation = innermost();
    return operation && !operation->is_compiled && !innermost_node() && is_inside_operator() ? operation : NULL;
}

bool torch_users_line(const char **file, uint32_t *line)
{
    const struct operation *operation = operator_with_known_place();
    if (!operation || !operation->place.file)
        return false;
    *file = operation->place.file;
    *line = operation->place.line;
    return true;
}

// A backward node that launches kernels itself returns nothing that can be seen.
static bool is_operators_call(void)
{
    return follows_operators() && innermost() && thread.depth >= innermost()->depth && is_inside_operator();
}

void torch_describe_tensors(struct wire_launch *launch, const uint8_t *parameters)
{
    if (follows_operators() && !is_inside_operator() && !captures_is_replaying())
        storage_describe(launch, parameters);
}

// Inside an operator, a library may hold locks of its own.
bool torch_has_names_to_learn(void)
{
    bool is_unnamed = false;
    if (follows_operators() && !captures_is_replaying() && !is_inside_operator())
        work_now(false, &is_unnamed);
    return is_unnamed;
}

void torch_learn_names(void)
{
    work_now(true, &(bool){0});
}

// An optimiser has to have stepped, or there will be no steps to tell apart.
bool torch_wants_peaks(void)
{
    return steps && is_peak_step(steps) && innermost() && !innermost()->graph && innermost()->place.module &&
           !thread.optimisers;
}

void torch_measure_with(void (*measure)(const struct tensor *tensor, uint32_t site, uint64_t step))
{
    thread.measure = measure;
}

uint32_t torch_site(void)
{
    const struct operation *operation = innermost();
    return operation && !operation->graph && operation->place.module
               ? site_of(operation->name, operation->results, &operation->place)
               : 0;
}

static struct work work_of(const struct operation *operation)
{
    return (struct work){operation->name, operation->place, .operation = operation->number};
}

// A generated kernel is an operation of its own, whose results the engine knows.
struct work torch_work(bool captured)
{
    const struct operation *known = operator_with_known_place();
    struct work work = known ? work_of(known) : work_now(false, &(bool){0});
    bool is_generated = work.graph_line && !is_inside_operator();
    thread.shown = is_generated ? 0 : work.operation;
    thread.shown_depth = thread.depth;
    thread.captured = captured;
    work.is_operators = captured && is_operators_call();
    work.operation = is_generated ? ++operation_count : work.operation;
    return work;
}

bool torch_steps(uint64_t *count)
{
    *count = steps;
    return attached;
}

struct torch_place torch_place(void)
{
    struct work work;
    bool is_node = captures_replayed_work(&work);
    if (is_node ? !work.is_operators : !is_operators_call() || thread.depth >= NODE_DEPTH)
        return (struct torch_place){0};
    if (!is_node)
        work = innermost()->is_compiled ? work_now(false, &(bool){0}) : work_of(innermost());
    return (struct torch_place){is_node ? NODE_DEPTH : thread.depth,
                                work.op,
                                work.operation,
                                {(uintptr_t)work.place.module, (uintptr_t)work.place.file, work.place.line,
                                 (uintptr_t)work.place.package_file, work.place.package_line, work.graph,
                                 work.graph_line}};
}

const char *torch_operator_name(void)
{
    return innermost() ? innermost()->name : NULL;
}
