#include "cupti/graph_lease.h"
#include "cupti/graph_memory.h"
#include "cupti/serve.h"
#include "cupti/turn.h"

#include <stdlib.h>

// With less to spare, a scout that is loaded between two nodes could make the driver take back the graph's memory.
enum { SPARE_BYTES = 256 << 20 };

struct survey {
    struct lease *lease;
    uint64_t *live; // NULL while the allocations are counted
};

static bool survey_node(struct graph_node *node, void *state)
{
    struct survey *survey = state;
    struct lease *lease = survey->lease;
    if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && !survey->live)
        lease->allocations++;
    else if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        survey->live[lease->kept++] = node->allocation.base;
    if (node->type != CU_GRAPH_NODE_TYPE_MEM_FREE || !survey->live)
        return true;
    size_t index = lease->kept;
    while (index && survey->live[index - 1] != node->allocation.base)
        index--;
    if (index)
        survey->live[index - 1] = survey->live[--lease->kept];
    else
        lease->foreign_frees++;
    return true;
}

bool lease_survey(struct lease *lease, const struct graph_copy *copy)
{
    struct survey survey = {lease, NULL};
    *lease = (struct lease){0};
    graph_copy_walk(copy, survey_node, &survey);
    survey.live = calloc(lease->allocations + 1, sizeof *survey.live);
    bool done = survey.live && graph_copy_walk(copy, survey_node, &survey);
    free(survey.live);
    return done;
}

static bool lies_elsewhere(struct graph_node *node, void *address)
{
    return node->type != CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
           *(const uint64_t *)address - node->allocation.base >= node->allocation.size;
}

struct preparation {
    const struct lease *lease;
    const struct graph_copy *copy;
    const struct aids *aids;
};

static bool is_graphs_own(const struct preparation *preparation, uint64_t address)
{
    return !graph_copy_walk(preparation->copy, lies_elsewhere, &address);
}

// A copy reaches more than a kernel does: pageable memory, arrays, other devices.
static bool kernel_reaches(const struct preparation *preparation, CUmemorytype given, uint64_t address)
{
    unsigned type = 0;
    int device = -1;
    CUdeviceptr on_device = 0;
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                        CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
    driver.cuPointerGetAttributes(sizeof attributes / sizeof *attributes, attributes,
                                  (void *[]){&type, &device, &on_device}, address);
    return given != CU_MEMORYTYPE_ARRAY &&
           (is_graphs_own(preparation, address) ||
            (type && on_device == address && (type == CU_MEMORYTYPE_HOST || device == preparation->aids->device)));
}

static bool prepare_node(struct graph_node *node, void *state)
{
    const struct preparation *preparation = state;
    const struct lease *lease = preparation->lease;
    struct box_orders box;
    switch (node->type) {
    case CU_GRAPH_NODE_TYPE_MEMSET: node->boxed = is_graphs_own(preparation, node->fill.dst); return true;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        box = box_of_copy(&node->copy);
        node->boxed = is_graphs_own(preparation, box.to) || is_graphs_own(preparation, box.from);
        return !node->boxed || (kernel_reaches(preparation, node->copy.dstMemoryType, box.to) &&
                                kernel_reaches(preparation, node->copy.srcMemoryType, box.from));
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC: return node->device == preparation->aids->device;
    // The driver refuses a launch that would free what is not there.
    case CU_GRAPH_NODE_TYPE_MEM_FREE: return lease->allocations || find_allocation(node->allocation.base).size;
    case CU_GRAPH_NODE_TYPE_KERNEL:
    case CU_GRAPH_NODE_TYPE_GRAPH:
    case CU_GRAPH_NODE_TYPE_EMPTY: return true;
    default: return !lease->kept; // it cannot be disabled
    }
}

// An allocation may take the place of one that the graph frees, which only the graph's own launch can arrange.
bool lease_prepare(const struct lease *lease, const struct graph_copy *copy, const struct aids *aids)
{
    return !(lease->allocations && lease->foreign_frees) &&
           graph_copy_walk(copy, prepare_node, &(struct preparation){lease, copy, aids});
}

static bool can_be_disabled(const struct graph_node *node)
{
    return node->type <= CU_GRAPH_NODE_TYPE_MEMSET && !node->disabled;
}

static bool disable(struct graph_node *node, void *executable)
{
    return !can_be_disabled(node) || driver.cuGraphNodeSetEnabled(executable, node->original, false) == CUDA_SUCCESS;
}

static bool enable(struct graph_node *node, void *executable)
{
    if (can_be_disabled(node))
        driver.cuGraphNodeSetEnabled(executable, node->original, true);
    return true;
}

// <cuda.h>, cuGraphNodeSetEnabled: a launch that has been queued is not affected.
static bool launch_hollow(const struct graph_copy *copy, CUgraphExec executable, CUstream stream)
{
    bool launched =
        graph_copy_walk(copy, disable, executable) && driver.cuGraphLaunch(executable, stream) == CUDA_SUCCESS;
    graph_copy_walk(copy, enable, executable);
    return launched;
}

bool lease_begin(const struct lease *lease, const struct graph_copy *copy, const struct aids *aids,
                 CUgraphExec executable, CUstream stream)
{
    size_t spare = 0, total;
    if (!lease->allocations)
        return true;
    if (!turn_claim_memory())
        return false;
    bool begun = graph_memory_open(aids, lease->allocations) &&
                 (lease->kept || driver.cuGraphUpload(executable, stream) == CUDA_SUCCESS) &&
                 driver.cuMemGetInfo(&spare, &total) == CUDA_SUCCESS && spare >= SPARE_BYTES &&
                 (!lease->kept || launch_hollow(copy, executable, stream));
    if (!begun) {
        graph_memory_close();
        turn_end_claim();
    }
    return begun;
}

// If the nodes outlast the deadline, an upload behind them has the driver keep their memory until they end.
void lease_end(const struct lease *lease, const struct aids *aids, CUgraphExec executable, CUstream stream)
{
    if (!lease->allocations)
        return;
    if (!office_await_stream(aids->office, stream, 0, NULL) && lease->kept < lease->allocations)
        driver.cuGraphUpload(executable, stream);
    launches_show_sightings();
    graph_memory_close();
    turn_end_claim();
}
