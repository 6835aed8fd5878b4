#include "cupti/graph_copy.h"
#include "cupti/conditions.h"
#include "cupti/order.h"

#include <stdlib.h>

static int compare_nodes(const void *first, const void *second)
{
    uintptr_t a = (uintptr_t)((const struct graph_node *)first)->original,
              b = (uintptr_t)((const struct graph_node *)second)->original;
    return (a > b) - (a < b);
}

static struct graph_node *own_node(const struct graph_copy *copy, CUgraphNode original)
{
    return bsearch(&(struct graph_node){.original = original}, copy->nodes, copy->count, sizeof *copy->nodes,
                   compare_nodes);
}

struct graph_node *graph_copy_find(struct graph_copy *copy, CUgraphNode original)
{
    struct graph_node *found = own_node(copy, original);
    for (size_t i = 0; i < copy->count && !found; i++)
        for (unsigned body = 0; body < copy->nodes[i].body_count && !found; body++)
            found = graph_copy_find(copy->nodes[i].bodies[body], original);
    return found;
}

bool graph_copy_walk(const struct graph_copy *copy, bool (*visit)(struct graph_node *node, void *state), void *state)
{
    bool goes_on = true;
    for (size_t position = 0; goes_on && position < copy->count; position++) {
        struct graph_node *node = copy->order[position];
        goes_on = visit(node, state);
        for (unsigned body = 0; goes_on && body < node->body_count; body++)
            goes_on = graph_copy_walk(node->bodies[body], visit, state);
    }
    return goes_on;
}

void graph_node_changed(struct graph_node *node)
{
    node->setter = SETTER_UNKNOWN;
    for (; node; node = node->parent) {
        if (node->alone)
            driver.cuGraphExecDestroy(node->alone);
        node->alone = NULL;
    }
}

// The other attributes are hints. A node that kernels may update cannot be followed from the host.
static bool read_attributes(struct graph_node *node)
{
    CUlaunchAttributeValue cooperative = {0}, cluster = {0}, updatable = {0}, domain = {0};
    driver.cuGraphKernelNodeGetAttribute(node->original, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &updatable);
    driver.cuGraphKernelNodeGetAttribute(node->original, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &cooperative);
    driver.cuGraphKernelNodeGetAttribute(node->original, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &cluster);
    driver.cuGraphKernelNodeGetAttribute(node->original, CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN, &domain);
    if (domain.memSyncDomain == CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE)
        node->attributes[node->attribute_count++] =
            (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN, .value = domain};
    if (cooperative.cooperative)
        node->attributes[node->attribute_count++] =
            (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = cooperative};
    if (cluster.clusterDim.x)
        node->attributes[node->attribute_count++] =
            (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value = cluster};
    return !updatable.deviceUpdatableKernelNode.deviceUpdatable;
}

static bool read_inputs(const struct graph_copy *copy, struct graph_node *node)
{
    size_t count = 0;
    if (driver.cuGraphNodeGetDependencies_v2(node->original, NULL, NULL, &count) != CUDA_SUCCESS)
        return false;
    // An edge's data can only let its nodes overlap.
    CUgraphEdgeData *edges = calloc(count + 1, sizeof *edges);
    CUgraphNode *inputs = calloc(count + 1, sizeof(CUgraphNode));
    node->inputs = calloc(count + 1, sizeof(struct graph_node *));
    bool read = edges && inputs && node->inputs &&
                (!count || driver.cuGraphNodeGetDependencies_v2(node->original, inputs, edges, &count) == CUDA_SUCCESS);
    for (; read && node->input_count < count; node->input_count++) {
        node->inputs[node->input_count] = own_node(copy, inputs[node->input_count]);
        read = node->inputs[node->input_count];
    }
    free(edges);
    free(inputs);
    return read;
}

CUgraphNode graph_copy_kernel(CUgraphNode like, CUgraph graph, const CUgraphNode *inputs, size_t count)
{
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    CUgraphNode added;
    if (driver.cuGraphKernelNodeGetParams(like, &kernel) != CUDA_SUCCESS)
        return NULL;
    kernel.extra = kernel.kernelParams ? NULL : kernel.extra;
    return driver.cuGraphAddKernelNode(&added, graph, inputs, count, &kernel) == CUDA_SUCCESS ? added : NULL;
}

// For a graph that cannot be cloned. A copy or a memset may be refused, for touching memory that only its graph has.
static bool remake(struct graph_node *node, CUgraph graph)
{
    CUcontext context = NULL;
    CUDA_HOST_NODE_PARAMS host;
    CUgraphNode own = NULL;
    CUresult result = driver.cuCtxGetCurrent(&context);
    switch (node->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: return (node->own = graph_copy_kernel(node->original, graph, NULL, 0));
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        result = driver.cuGraphAddMemcpyNode(&own, graph, NULL, 0, &node->copy, context);
        break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        result = driver.cuGraphAddMemsetNode(&own, graph, NULL, 0, &node->fill, context);
        break;
    case CU_GRAPH_NODE_TYPE_HOST:
        return driver.cuGraphHostNodeGetParams(node->original, &host) == CUDA_SUCCESS &&
               driver.cuGraphAddHostNode(&node->own, graph, NULL, 0, &host) == CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP: return false;
    default: break;
    }
    node->own = result == CUDA_SUCCESS ? own : NULL;
    return true;
}

static bool read_bodies(struct graph_node *node, const CUgraph *bodies, unsigned count)
{
    node->bodies = calloc(count, sizeof(struct graph_copy *));
    for (; node->bodies && node->body_count < count; node->body_count++) {
        node->bodies[node->body_count] = graph_copy_make(bodies[node->body_count], node);
        if (!node->bodies[node->body_count])
            return false;
    }
    return node->bodies;
}

static bool read_allocation(struct graph_node *node)
{
    CUDA_MEM_ALLOC_NODE_PARAMS given = {0};
    bool read = driver.cuGraphMemAllocNodeGetParams(node->original, &given) == CUDA_SUCCESS;
    node->allocation = (struct allocation){given.dptr, given.bytesize, false};
    node->device = given.poolProps.location.id;
    return read && given.poolProps.location.type == CU_MEM_LOCATION_TYPE_DEVICE;
}

static struct graph_key key_of(CUgraphNode node)
{
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    driver.cuGraphKernelNodeGetParams(node, &kernel);
    struct wire_shape shape = {.grid = {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ},
                               .block = {kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ}};
    return (struct graph_key){node, shape_threads(&shape)};
}

void graph_name_added_kernel(CUgraphNode node)
{
    if (names_are_capturable())
        names_capture(key_of(node));
}

static bool read_work(struct graph_node *node)
{
    CUgraph child;
    CUdeviceptr freed = 0;
    switch (node->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: node->names = names_of_node(key_of(node->original)); return read_attributes(node);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return driver.cuGraphMemcpyNodeGetParams(node->original, &node->copy) == CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return driver.cuGraphMemsetNodeGetParams(node->original, &node->fill) == CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return driver.cuGraphChildGraphNodeGetGraph(node->original, &child) == CUDA_SUCCESS &&
               read_bodies(node, &child, 1);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        return conditions_of_node(node->original, &node->conditional) &&
               (int)node->conditional.type <= CONDITIONAL_SWITCH &&
               read_bodies(node, node->conditional.phGraph_out, node->conditional.size);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC: return read_allocation(node);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return driver.cuGraphMemFreeNodeGetParams(node->original, &freed) == CUDA_SUCCESS &&
               (node->allocation.base = freed);
    case CU_GRAPH_NODE_TYPE_EMPTY: return true;
    default: order_lose(); return node->type <= CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
    }
}

static bool read_node(const struct graph_copy *copy, struct graph_node *node)
{
    return driver.cuGraphNodeGetType(node->original, &node->type) == CUDA_SUCCESS && read_inputs(copy, node) &&
           read_work(node) &&
           (copy->cloned ? driver.cuGraphNodeFindInClone(&node->own, node->original, copy->own) == CUDA_SUCCESS
                         : remake(node, copy->own));
}

// Puts each node after its inputs, and otherwise keeps the order in which the program made them.
static bool sort_nodes(struct graph_copy *copy, const CUgraphNode *made)
{
    struct graph_node **path = calloc(copy->count + 1, sizeof(struct graph_node *));
    size_t *visits = calloc(copy->count + 1, sizeof *visits), placed = 0;
    for (size_t i = 0; path && visits && i < copy->count; i++) {
        path[0] = own_node(copy, made[i]);
        for (size_t depth = 1; depth && depth <= copy->count;) {
            struct graph_node *node = path[depth - 1];
            size_t visit = visits[node - copy->nodes]++;
            if (visit < node->input_count)
                path[depth++] = node->inputs[visit];
            else
                depth--;
            if (visit == node->input_count)
                copy->order[placed++] = node;
        }
    }
    free(path);
    free(visits);
    return placed == copy->count;
}

// A node continues the lane of an input, or else takes the lane that has been unused for longest.
static void choose_lanes(struct graph_copy *copy)
{
    size_t latest[GRAPH_LANES] = {0}; // 1 + a position in the order
    for (size_t position = 0; position < copy->count; position++) {
        struct graph_node *node = copy->order[position];
        node->lane = GRAPH_LANES;
        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i]->lane < node->lane && copy->order[latest[node->inputs[i]->lane] - 1] == node->inputs[i])
                node->lane = node->inputs[i]->lane;
        if (node->lane == GRAPH_LANES) {
            node->lane = 0;
            for (unsigned lane = 1; lane < GRAPH_LANES; lane++)
                node->lane = latest[lane] < latest[node->lane] ? lane : node->lane;
        }
        latest[node->lane] = position + 1;
        copy->lane_count = node->lane < copy->lane_count ? copy->lane_count : node->lane + 1;
        for (size_t i = 0; i < node->input_count; i++)
            node->inputs[i]->awaited |= node->inputs[i]->lane != node->lane;
    }
}

static bool read_graph(struct graph_copy *copy, CUgraph graph, CUgraphNode *made, size_t count)
{
    CUgraph own;
    copy->cloned = driver.cuGraphClone(&own, graph) == CUDA_SUCCESS;
    if (!copy->cloned && driver.cuGraphCreate(&own, 0) != CUDA_SUCCESS)
        return false;
    copy->own = own;
    if (count && driver.cuGraphGetNodes(graph, made, &count) != CUDA_SUCCESS)
        return false;
    for (; copy->count < count; copy->count++)
        copy->nodes[copy->count].original = made[copy->count];
    qsort(copy->nodes, count, sizeof *copy->nodes, compare_nodes);
    for (size_t i = 0; i < count; i++)
        if (!read_node(copy, &copy->nodes[i]))
            return false;
    return sort_nodes(copy, made);
}

struct graph_copy *graph_copy_make(CUgraph graph, struct graph_node *parent)
{
    size_t count = 0;
    struct graph_copy *copy =
        driver.cuGraphGetNodes(graph, NULL, &count) == CUDA_SUCCESS ? calloc(1, sizeof *copy) : NULL;
    if (!copy)
        return NULL;
    CUgraphNode *made = calloc(count + 1, sizeof(CUgraphNode));
    copy->nodes = calloc(count + 1, sizeof *copy->nodes);
    copy->order = calloc(count + 1, sizeof(struct graph_node *));
    bool read = made && copy->nodes && copy->order && read_graph(copy, graph, made, count);
    free(made);
    if (!read) {
        graph_copy_free(copy, true);
        return NULL;
    }
    for (size_t i = 0; i < copy->count; i++)
        copy->nodes[i].parent = parent;
    choose_lanes(copy);
    return copy;
}

static bool ask_enabled(struct graph_node *node, void *executable)
{
    unsigned enabled = 1;
    bool told = node->type > CU_GRAPH_NODE_TYPE_MEMSET ||
                driver.cuGraphNodeGetEnabled(executable, node->original, &enabled) == CUDA_SUCCESS;
    node->disabled = !enabled;
    return told;
}

bool graph_copy_ask_enabled(struct graph_copy *copy, CUgraphExec executable)
{
    return graph_copy_walk(copy, ask_enabled, executable);
}

void graph_copy_free(struct graph_copy *copy, bool in_driver)
{
    if (!copy)
        return;
    for (size_t i = 0; copy->nodes && i < copy->count; i++) {
        const struct graph_node *node = &copy->nodes[i];
        if (in_driver && node->alone)
            driver.cuGraphExecDestroy(node->alone);
        if (in_driver && node->done)
            driver.cuEventDestroy(node->done);
        for (unsigned body = 0; body < node->body_count; body++)
            graph_copy_free(node->bodies[body], in_driver);
        free(node->bodies);
        free(node->inputs);
    }
    for (unsigned lane = 1; in_driver && lane < copy->lane_count && copy->streams[lane]; lane++)
        driver.cuStreamDestroy(copy->streams[lane]);
    if (in_driver && copy->meeting)
        driver.cuEventDestroy(copy->meeting);
    if (in_driver && copy->own)
        driver.cuGraphDestroy(copy->own);
    free(copy->nodes);
    free(copy->order);
    free(copy);
}
