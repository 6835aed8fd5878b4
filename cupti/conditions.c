#include "cupti/conditions.h"
#include "cupti/calls.h"
#include "cupti/graph_copy.h"

#include <pthread.h>
#include <stdlib.h>

// A handle, or a node.
struct note {
    struct note *next;
    CUgraph root;     // the outermost graph around it
    CUgraphNode node; // NULL for a handle
    CUDA_CONDITIONAL_NODE_PARAMS parameters;
    struct condition condition;
    CUgraph bodies[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct note *notes; // the newest first
static atomic_bool lacked_memory;

static CUgraph root_of(CUgraph graph)
{
    for (const struct note *note = notes; note; note = note->next)
        for (unsigned i = 0; i < note->parameters.size; i++)
            if (note->bodies[i] == graph)
                return note->root;
    return graph;
}

static void add_note(CUgraph graph, CUgraphNode node, CUDA_CONDITIONAL_NODE_PARAMS parameters,
                     struct condition condition)
{
    struct note *note = malloc(sizeof *note + parameters.size * sizeof(CUgraph));
    if (!note) {
        lacked_memory = true;
        return;
    }
    pthread_mutex_lock(&lock);
    *note = (struct note){notes, root_of(graph), node, parameters, condition};
    for (unsigned i = 0; i < parameters.size; i++)
        note->bodies[i] = parameters.phGraph_out[i];
    note->parameters.phGraph_out = note->bodies;
    notes = note;
    pthread_mutex_unlock(&lock);
}

static void drop_notes(CUgraph root, CUgraphNode node)
{
    pthread_mutex_lock(&lock);
    for (struct note **link = &notes; *link;) {
        struct note *note = *link;
        bool dropped = node ? note->node == node : note->root == root;
        if (dropped) {
            *link = note->next;
            free(note);
        } else {
            link = &note->next;
        }
    }
    pthread_mutex_unlock(&lock);
}

void conditions_forget(CUgraph graph)
{
    drop_notes(graph, NULL);
}

bool conditions_of_graph(CUgraph graph, struct conditions *conditions)
{
    bool plain = !lacked_memory;
    uint64_t numbers = 0;
    *conditions = (struct conditions){0};
    pthread_mutex_lock(&lock);
    for (const struct note *note = notes; plain && note; note = note->next) {
        uint64_t index = note->parameters.handle - 1;
        if (note->root != graph)
            continue;
        plain = index < HANDLES_MAX && (note->node || !(numbers >> index & 1));
        if (plain && !note->node) {
            numbers |= UINT64_C(1) << index;
            conditions->count++;
            conditions->handles[index].initial = note->condition.initial;
            conditions->handles[index].assigned = note->condition.assigned;
        } else if (plain && (int)note->parameters.type == CONDITIONAL_SWITCH) {
            conditions->handles[index].choices = note->parameters.size;
        }
    }
    pthread_mutex_unlock(&lock);
    return plain && !(numbers & (numbers + 1));
}

bool conditions_of_node(CUgraphNode node, CUDA_CONDITIONAL_NODE_PARAMS *parameters)
{
    pthread_mutex_lock(&lock);
    const struct note *note = notes;
    while (note && note->node != node)
        note = note->next;
    if (note)
        *parameters = note->parameters;
    pthread_mutex_unlock(&lock);
    return note;
}

static void made_handle(struct call *call)
{
    const cuGraphConditionalHandleCreate_params *made = call->parameters;
    if (call->succeeded)
        add_note(made->hGraph, NULL, (CUDA_CONDITIONAL_NODE_PARAMS){.handle = *made->pHandle_out},
                 (struct condition){made->defaultLaunchValue, made->flags & CU_GRAPH_COND_ASSIGN_DEFAULT, 0});
}

static void note_node(const struct call *call, const CUgraphNodeParams *node)
{
    const cuGraphAddNode_v2_params *added = call->parameters; // every version starts alike
    if (call->succeeded && node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        add_note(added->hGraph, *added->phGraphNode, node->conditional, (struct condition){0});
    if (call->succeeded && node->type == CU_GRAPH_NODE_TYPE_KERNEL)
        graph_name_added_kernel(*added->phGraphNode);
}

static void added_node(struct call *call)
{
    note_node(call, ((const cuGraphAddNode_v2_params *)call->parameters)->nodeParams);
}

static void added_node_without_edges(struct call *call)
{
    enum { NODE_PARAMETER = 4 };
    note_node(call, ((const CUgraphNodeParams *const *)call->parameters)[NODE_PARAMETER]);
}

// Its graph is then left alone, if the node was a conditional one and is still there.
static void changed_node(struct call *call)
{
    if (call->succeeded)
        drop_notes(NULL, *(const CUgraphNode *)call->parameters);
}

const struct handler condition_handlers[] = {
    {"cuGraphConditionalHandleCreate", 0, NULL, made_handle, 0},
    {"cuGraphAddNode", 0, NULL, added_node_without_edges, 0},
    {"cuGraphAddNode_v[23]", 0, NULL, added_node, 0},
    {"cuGraphNodeSetParams*", 0, NULL, changed_node, 0},
    {"cuGraphDestroyNode", 0, NULL, changed_node, 0},
    {0},
};
