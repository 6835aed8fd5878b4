#include "cupti/graph_lease.h"
#include "cupti/graph_memory.h"
#include "cupti/patience.h"
#include "cupti/serve.h"
#include "cupti/shown.h"
#include "cupti/turn.h"

#include <pthread.h>
#include <stdlib.h>

// With less to spare, a scout that is loaded between two nodes could make the driver take back the graph's memory.
enum { SPARE_BYTES = 256 << 20 };

// The end of the nodes that outlasted the deadline.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct straggler {
    CUevent end; // NULL for none
    struct context_identity owner;
    CUstream stream;
} straggler;

struct survey {
    struct lease *lease;
    uint64_t *live; // NULL while the allocations are counted
};

static bool survey_node(struct graph_node *node, void *state)
{
    struct survey *survey = state;
    struct lease *lease = survey->lease;
    lease->needs_launch |= node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && node->parent;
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
    lease->needs_launch |= lease->kept != 0;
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
    default: return !lease->needs_launch; // it cannot be disabled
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

// With `stream`, false also for nodes that are in that one.
static bool has_straggler(const CUstream *stream)
{
    pthread_mutex_lock(&lock);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED; // or asking would break another thread's capture
    if (straggler.end && !context_lives(straggler.owner))
        straggler.end = NULL;
    if (straggler.end && driver.cuThreadExchangeStreamCaptureMode(&mode) == CUDA_SUCCESS) {
        if (driver.cuEventQuery(straggler.end) != CUDA_ERROR_NOT_READY) {
            driver.cuEventDestroy(straggler.end);
            straggler.end = NULL;
        }
        driver.cuThreadExchangeStreamCaptureMode(&mode);
    }
    bool is_behind = stream && *stream == straggler.stream && *stream != CU_STREAM_PER_THREAD;
    bool has = straggler.end && !is_behind;
    pthread_mutex_unlock(&lock);
    return has;
}

void lease_outwait(const CUstream *stream)
{
    if (!has_straggler(stream))
        return;
    turn_leave();
    for (unsigned deadlines = 0; deadlines < MOST_DEADLINES && has_straggler(stream); deadlines++)
        for (uint64_t deadline = deadline_from_now(); has_straggler(stream) && pause_until(deadline);)
            continue;
    turn_enter();
}

// Whatever other graphs share the memory have ended once the GPU is idle, and none can start during the claim.
static enum problem map_memory(const struct lease *lease, const struct graph_copy *copy, CUgraphExec executable,
                               CUstream stream)
{
    size_t spare = 0, total;
    CUcontext context = NULL;
    if (has_straggler(NULL) || driver.cuCtxGetCurrent(&context) != CUDA_SUCCESS || !turn_take_idle(context))
        return PROBLEM_BUSY;
    turn_give_back();
    bool mapped = (lease->needs_launch || driver.cuGraphUpload(executable, stream) == CUDA_SUCCESS) &&
                  driver.cuMemGetInfo(&spare, &total) == CUDA_SUCCESS && spare >= SPARE_BYTES &&
                  (!lease->needs_launch || launch_hollow(copy, executable, stream));
    return mapped ? PROBLEM_NONE : PROBLEM_GRAPH;
}

enum problem lease_begin(const struct lease *lease, const struct graph_copy *copy, const struct aids *aids,
                         CUgraphExec executable, CUstream stream)
{
    if (!lease->allocations)
        return PROBLEM_NONE;
    if (!turn_claim_memory())
        return PROBLEM_OVERLAP;
    enum problem problem =
        graph_memory_open(aids, lease->allocations) ? map_memory(lease, copy, executable, stream) : PROBLEM_GRAPH;
    if (problem) {
        graph_memory_close();
        turn_end_claim();
    }
    return problem;
}

static void note_straggler(CUstream stream)
{
    struct straggler late = {.stream = stream};
    if (driver.cuCtxGetCurrent(&late.owner.context) != CUDA_SUCCESS ||
        driver.cuCtxGetId(late.owner.context, &late.owner.id) != CUDA_SUCCESS ||
        driver.cuEventCreate(&late.end, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return;
    driver.cuEventRecord(late.end, stream);
    pthread_mutex_lock(&lock);
    straggler = late;
    pthread_mutex_unlock(&lock);
}

void lease_end(const struct lease *lease, const struct aids *aids, CUstream stream)
{
    if (!lease->allocations)
        return;
    if (!office_await_stream(aids->office, stream, 0, NULL) && lease->kept < lease->allocations)
        note_straggler(stream);
    show_sightings();
    graph_memory_close();
    turn_end_claim();
}
