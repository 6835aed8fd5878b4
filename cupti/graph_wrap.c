#include "cupti/graph_wrap.h"
#include "cupti/code.h"
#include "cupti/turn.h"

#include <pthread.h>
#include <stdlib.h>

// Driver 580 takes 2 MiB of the GPU's memory for each body of a conditional node. All private graphs together get so
// many, and those of one graph only this part of what is free.
enum { BODY_BYTES = 2 << 20, BODIES_MAX = 256, FREE_MEMORY_DIVISOR = 8, SPARES = 64 };

static _Atomic size_t all_bodies;

// Freeing device memory waits for the GPU, so it is kept for the next graph.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct spare {
    const struct aids *aids;
    CUdeviceptr address;
    size_t size;
} spares[SPARES];

static bool take_words(struct wrapping *wrapping, size_t size)
{
    pthread_mutex_lock(&lock);
    for (struct spare *spare = spares; spare < spares + SPARES && !wrapping->values; spare++) {
        if (spare->aids != wrapping->aids || spare->size < size)
            continue;
        wrapping->values = spare->address;
        wrapping->size = spare->size;
        *spare = (struct spare){0};
    }
    pthread_mutex_unlock(&lock);
    if (!wrapping->values && driver.cuMemAlloc(&wrapping->values, wrapping->size = size) != CUDA_SUCCESS)
        wrapping->values = 0;
    return wrapping->values;
}

void wrapping_release(struct wrapping *wrapping, bool idle)
{
    all_bodies -= wrapping->bodies;
    pthread_mutex_lock(&lock);
    struct spare *smallest = spares;
    for (struct spare *spare = spares; spare < spares + SPARES; spare++)
        smallest = spare->size < smallest->size ? spare : smallest;
    if (wrapping->values && idle)
        *smallest = (struct spare){wrapping->aids, wrapping->values, wrapping->size};
    pthread_mutex_unlock(&lock);
    *wrapping = (struct wrapping){0};
}

CUdeviceptr wrapping_value(const struct wrapping *wrapping, CUgraphConditionalHandle handle)
{
    return wrapping->values + (handle - 1) * sizeof(uint32_t);
}

// The value of a handle with no default is undefined at the start. The driver leaves it as it was, and 0 at first.
bool wrapping_assign(struct wrapping *wrapping, CUstream stream)
{
    bool queued = true;
    for (unsigned i = 0; queued && i < wrapping->conditions.count; i++) {
        struct condition handle = wrapping->conditions.handles[i];
        uint32_t value = !handle.assigned ? 0 : handle.choices ? handle.initial : handle.initial != 0;
        if (handle.choices && value >= handle.choices)
            value = UINT32_MAX;
        queued = (wrapping->launched && !handle.assigned) ||
                 driver.cuMemsetD32Async(wrapping_value(wrapping, i + 1), value, 1, stream) == CUDA_SUCCESS;
    }
    wrapping->launched |= queued;
    return queued;
}

// One private graph in the making. A node that is not added is NULL.
struct builder {
    const struct wrapping *wrapping;
    uint64_t taken; // a bit for each handle that a node of the program's has
};

static uint64_t bit_of(CUgraphConditionalHandle handle)
{
    return UINT64_C(1) << (handle - 1) % HANDLES_MAX;
}

struct place {
    CUgraph graph;
    const CUgraphNode *inputs;
    size_t count;
};

static CUgraphNode add_kernel(struct place place, CUDA_KERNEL_NODE_PARAMS kernel)
{
    CUgraphNode added;
    return driver.cuGraphAddKernelNode(&added, place.graph, place.inputs, place.count, &kernel) == CUDA_SUCCESS ? added
                                                                                                                : NULL;
}

static CUgraphNode add_box(const struct builder *builder, struct place place, struct box_orders orders)
{
    return add_kernel(place, box_node(builder->wrapping->aids, (void *[]){&orders}));
}

static CUgraphNode add_conditional(const struct builder *builder, struct place place,
                                   CUDA_CONDITIONAL_NODE_PARAMS *node)
{
    CUgraphNodeParams parameters = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
    CUgraphNode added;
    parameters.conditional.handle = node->handle;
    parameters.conditional.type = node->type;
    parameters.conditional.size = node->size;
    parameters.conditional.ctx = builder->wrapping->context;
    if (driver.cuGraphAddNode_v2(&added, place.graph, place.inputs, NULL, place.count, &parameters) != CUDA_SUCCESS)
        return NULL;
    node->phGraph_out = parameters.conditional.phGraph_out;
    return added;
}

static bool add_nodes(struct builder *builder, CUgraph graph, const struct graph_copy *copy);

static CUgraphNode add_with_bodies(struct builder *builder, struct place place, const struct graph_node *node,
                                   CUgraphConditionalHandle handle)
{
    CUDA_CONDITIONAL_NODE_PARAMS conditional = node->conditional;
    conditional.handle = handle;
    builder->taken |= handle == node->conditional.handle ? bit_of(handle) : 0;
    CUgraphNode added = add_conditional(builder, place, &conditional);
    for (unsigned body = 0; added && body < node->body_count; body++)
        added = add_nodes(builder, conditional.phGraph_out[body], node->bodies[body]) ? added : NULL;
    return added;
}

static CUgraphNode add_child(struct builder *builder, struct place place, const struct graph_copy *copy)
{
    CUgraph child;
    CUgraphNode added;
    if (driver.cuGraphCreate(&child, 0) != CUDA_SUCCESS)
        return NULL;
    bool made = add_nodes(builder, child, copy) &&
                driver.cuGraphAddChildGraphNode(&added, place.graph, place.inputs, place.count, child) == CUDA_SUCCESS;
    driver.cuGraphDestroy(child);
    return made ? added : NULL;
}

// A conditional's body can hold no other types.
static CUgraphNode add_node(struct builder *builder, struct place place, const struct graph_node *node)
{
    CUcontext context = builder->wrapping->context;
    CUgraphNode added = NULL;
    CUresult result = CUDA_ERROR_NOT_SUPPORTED;
    switch (node->disabled ? CU_GRAPH_NODE_TYPE_EMPTY : node->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return node->attribute_count ? NULL : graph_copy_kernel(node->own, place.graph, place.inputs, place.count);
    case CU_GRAPH_NODE_TYPE_GRAPH: return add_child(builder, place, *node->bodies);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL: return add_with_bodies(builder, place, node, node->conditional.handle);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        if (node->boxed)
            return add_box(builder, place, box_of_copy(&node->copy));
        result = driver.cuGraphAddMemcpyNode(&added, place.graph, place.inputs, place.count, &node->copy, context);
        break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        if (node->boxed)
            return add_box(builder, place, box_of_fill(&node->fill));
        result = driver.cuGraphAddMemsetNode(&added, place.graph, place.inputs, place.count, &node->fill, context);
        break;
    case CU_GRAPH_NODE_TYPE_EMPTY:
        result = driver.cuGraphAddEmptyNode(&added, place.graph, place.inputs, place.count);
        break;
    default: break;
    }
    return result == CUDA_SUCCESS ? added : NULL;
}

static bool add_nodes(struct builder *builder, CUgraph graph, const struct graph_copy *copy)
{
    CUgraphNode *added = calloc(copy->count + 1, sizeof(CUgraphNode)),
                *inputs = calloc(copy->count + 1, sizeof(CUgraphNode));
    bool made = added && inputs;
    for (size_t position = 0; made && position < copy->count; position++) {
        const struct graph_node *node = copy->order[position];
        made = node->input_count <= copy->count;
        for (size_t i = 0; made && i < node->input_count; i++)
            inputs[i] = added[node->inputs[i] - copy->nodes];
        added[node - copy->nodes] =
            made ? add_node(builder, (struct place){graph, inputs, node->input_count}, node) : NULL;
        made = added[node - copy->nodes];
    }
    free(added);
    free(inputs);
    return made;
}

// Each of its bodies writes the value that leads to it.
static CUgraphNode add_reader(const struct builder *builder, struct place place, unsigned index, CUdeviceptr word)
{
    unsigned choices = builder->wrapping->conditions.handles[index].choices;
    CUDA_CONDITIONAL_NODE_PARAMS reader = {index + 1, choices ? CONDITIONAL_SWITCH : CU_GRAPH_COND_TYPE_IF,
                                           .size = choices ? choices : 1};
    CUgraphNode added = add_conditional(builder, place, &reader);
    for (unsigned body = 0; added && body < reader.size; body++) {
        CUDA_MEMSET_NODE_PARAMS fill = {word, 0, choices ? body : 1, sizeof(uint32_t), 1, 1};
        added = add_box(builder, (struct place){.graph = reader.phGraph_out[body]}, box_of_fill(&fill)) ? added : NULL;
    }
    return added;
}

static CUgraphNode add_aid(struct place place, CUfunction function, struct condition_orders *orders)
{
    return add_kernel(place, (CUDA_KERNEL_NODE_PARAMS){function, 1, 1, 1, 1, 1, 1, .kernelParams = (void *[]){orders}});
}

static bool is_loop(const struct graph_node *node)
{
    return node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL && node->conditional.type == CU_GRAPH_COND_TYPE_WHILE;
}

// A handle can have only one node. So a branch goes by a second handle with the same value, and leaves its own to be
// read, since a body may set that. A loop ends with 0.
static bool fill_private_graph(const struct wrapping *wrapping, CUgraph graph, const struct graph_node *node,
                               CUdeviceptr scratch)
{
    const struct conditions *conditions = &wrapping->conditions;
    struct builder builder = {wrapping, 0};
    bool branches = node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL && !is_loop(node);
    struct condition_orders orders = {wrapping->values, scratch, scratch + conditions->count * sizeof(uint32_t),
                                      .count = conditions->count,
                                      .mirrored = branches ? (uint32_t)node->conditional.handle : 0};
    for (unsigned i = 0; i < conditions->count + branches; i++) {
        CUgraphConditionalHandle handle = 0;
        if (driver.cuGraphConditionalHandleCreate(&handle, graph, wrapping->context, 0, 0) != CUDA_SUCCESS ||
            handle != i + 1)
            return false;
        orders.switches |= i < conditions->count && conditions->handles[i].choices ? UINT64_C(1) << i : 0;
    }
    CUgraphNode last = add_aid((struct place){.graph = graph}, wrapping->aids->load_conditions, &orders);
    const struct place next = {graph, &last, 1};
    if (last)
        last = branches ? add_with_bodies(&builder, next, node, conditions->count + 1) : add_node(&builder, next, node);
    for (unsigned i = 0; last && i < conditions->count; i++)
        if (!(builder.taken >> i & 1))
            last = add_reader(&builder, next, i, orders.after + i * sizeof(uint32_t));
    orders.saved = ~builder.taken | (is_loop(node) ? bit_of(node->conditional.handle) : 0);
    return last && add_aid(next, wrapping->aids->commit_conditions, &orders);
}

struct tour {
    struct wrapping *wrapping;
    uint32_t architecture;
    size_t candidates, missing; // nodes that may need a private graph; and that lack one
    size_t readers, bodies;     // the bodies that read out all handles; and those of all private graphs
};

static bool is_candidate(const struct graph_node *node)
{
    return node->type == CU_GRAPH_NODE_TYPE_KERNEL || node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
}

static bool needs_private_graph(const struct graph_node *node)
{
    return is_candidate(node) && node->setter != SETTER_NO;
}

// The handles of the nodes inside a conditional cannot be read out of its private graph, so no loop may come back to
// them. And a child graph's handles may be numbered apart from its parent's.
static bool can_be_wrapped(struct graph_node *node, void *state)
{
    struct tour *tour = state;
    tour->candidates += is_candidate(node);
    tour->missing += needs_private_graph(node) && !node->alone;
    if (node->type != CU_GRAPH_NODE_TYPE_CONDITIONAL)
        return true;
    for (const struct graph_node *outer = node->parent; outer; outer = outer->parent)
        if (outer->type == CU_GRAPH_NODE_TYPE_GRAPH || (outer != node->parent && is_loop(outer)))
            return false;
    return node->conditional.handle - 1 < tour->wrapping->conditions.count &&
           node->conditional.ctx == tour->wrapping->context;
}

// A conditional node's bodies are in its own private graph, and in those of the nodes around it.
static bool weigh(struct graph_node *node, void *state)
{
    struct tour *tour = state;
    CUDA_KERNEL_NODE_PARAMS given = {0};
    if (node->type == CU_GRAPH_NODE_TYPE_KERNEL && node->setter == SETTER_UNKNOWN) {
        driver.cuGraphKernelNodeGetParams(node->own, &given);
        struct kernel_handle kernel = code_find_kernel(given.kern ? (CUfunction)given.kern : given.func);
        node->setter = code_may_set_conditions(&kernel, tour->architecture) ? SETTER_MAYBE : SETTER_NO;
    }
    tour->bodies += needs_private_graph(node) ? tour->readers : 0;
    for (const struct graph_node *at = node; at && node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL; at = at->parent)
        tour->bodies += node->body_count;
    return true;
}

static bool afford(struct wrapping *wrapping, size_t bodies)
{
    size_t spare = 0, total;
    if (bodies <= wrapping->bodies)
        return true;
    size_t more = bodies - wrapping->bodies;
    driver.cuMemGetInfo(&spare, &total);
    if (atomic_fetch_add(&all_bodies, more) + more > BODIES_MAX || more > spare / FREE_MEMORY_DIVISOR / BODY_BYTES) {
        all_bodies -= more;
        return false;
    }
    wrapping->bodies = bodies;
    return true;
}

static bool wrap(struct graph_node *node, void *state)
{
    struct tour *tour = state;
    const struct wrapping *wrapping = tour->wrapping;
    CUdeviceptr scratch = wrapping->values + (1 + 2 * tour->candidates) * wrapping->conditions.count * sizeof(uint32_t);
    CUgraph graph;
    tour->candidates += is_candidate(node);
    if (!needs_private_graph(node) || node->alone)
        return true;
    if (driver.cuGraphCreate(&graph, 0) != CUDA_SUCCESS)
        return false;
    if (fill_private_graph(wrapping, graph, node, scratch) &&
        driver.cuGraphInstantiateWithFlags(&node->alone, graph, 0) != CUDA_SUCCESS)
        node->alone = NULL;
    driver.cuGraphDestroy(graph);
    return node->alone;
}

static bool unwrap(struct graph_node *node, void *unused)
{
    (void)unused;
    graph_node_changed(node);
    return true;
}

static bool build(struct tour survey, const struct graph_copy *copy)
{
    struct wrapping *wrapping = survey.wrapping;
    size_t size = (1 + 2 * survey.candidates) * wrapping->conditions.count * sizeof(uint32_t);
    survey.architecture = driver_describe_device(wrapping->aids->device).architecture;
    for (unsigned i = 0; i < wrapping->conditions.count; i++)
        survey.readers += wrapping->conditions.handles[i].choices ? wrapping->conditions.handles[i].choices : 1;
    if (graph_copy_walk(copy, weigh, &survey) && afford(wrapping, survey.bodies) &&
        (wrapping->values || take_words(wrapping, size)) &&
        graph_copy_walk(copy, wrap, &(struct tour){.wrapping = wrapping}))
        return true;
    graph_copy_walk(copy, unwrap, NULL);
    all_bodies -= wrapping->bodies;
    wrapping->bodies = 0;
    return false;
}

bool wrapping_prepare(struct wrapping *wrapping, const struct graph_copy *copy, const struct aids *aids,
                      CUcontext context)
{
    struct tour survey = {.wrapping = wrapping};
    wrapping->aids = aids;
    wrapping->context = context;
    if (wrapping->refused || !graph_copy_walk(copy, can_be_wrapped, &survey) || !survey.candidates)
        return false;
    if (!survey.missing && wrapping->values)
        return true;
    if (!turn_take_idle(context))
        return false;
    wrapping->refused = !build(survey, copy);
    turn_give_back();
    return !wrapping->refused;
}
