// The driver's calls that capture a stream into a graph.
#include "tests/simulated/callbacks.h"
#include "tests/simulated/streams.h"

static CUresult follow(CUstream stream, const CUgraphNode *nodes, size_t count, bool only_those)
{
    CUgraph graph;
    node_list *tips;
    CUresult problem = stream_get_capture(stream, &graph, &tips) ?: graph ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE;
    if (problem)
        return problem;
    tips->count = only_those ? 0 : tips->count;
    for (size_t i = 0; i < count; i++)
        LIST_ADD(*tips, nodes[i]);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    REPORTED(cuStreamBeginCapture, stream_begin_capture(stream, NULL), stream, mode);
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *inputs,
                                     const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode)
{
    REPORTED(cuStreamBeginCaptureToGraph, stream_begin_capture(stream, graph) ?: follow(stream, inputs, count, true),
             stream, graph, inputs, edges, count, mode);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    REPORTED(cuStreamEndCapture, stream_end_capture(stream, graph ?: &(CUgraph){NULL}), stream, graph);
}

CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                                   const CUgraphNode **nodes, const CUgraphEdgeData **edges, size_t *count)
{
    CUgraph captured;
    node_list *tips;
    CUresult problem = stream_get_capture(stream, &captured, &tips);
    if (problem)
        return problem;
    *status = captured ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    if (id)
        *id = (uintptr_t)captured;
    if (graph)
        *graph = captured;
    if (nodes)
        *nodes = tips->items;
    if (edges)
        *edges = NULL;
    if (count)
        *count = tips->count;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    return cuStreamGetCaptureInfo_v3(stream, status, NULL, NULL, NULL, NULL, NULL);
}

CUresult cuStreamUpdateCaptureDependencies_v2(CUstream stream, CUgraphNode *nodes, const CUgraphEdgeData *edges,
                                              size_t count, unsigned flags)
{
    (void)edges;
    return follow(stream, nodes, count, flags & CU_STREAM_SET_CAPTURE_DEPENDENCIES);
}
