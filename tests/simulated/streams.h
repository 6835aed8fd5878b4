// Streams and events. Each stream has a thread that does its work in order, so the program runs ahead of it.
// Those that queue work, and stream_synchronize(), first return context_problem(), if there is one.
#pragma once
#include "base/memory.h"
#include "tests/simulated/work.h"

typedef LIST(CUgraphNode) node_list;

// A stream once it has done so many steps. With no stream, it has been reached.
struct point {
    const struct stream *stream;
    uint64_t steps;
};

CUstream stream_open(unsigned flags);
// Its work is still done.
CUresult stream_close(CUstream stream);
// After all that has been queued so far.
struct point stream_end(CUstream stream);
// Makes the stream's later work wait for the point.
CUresult stream_follow(CUstream stream, struct point point);
// Waits for the point, and prints nothing.
void stream_await(struct point point);
// Queues the work, or adds it to the graph that the stream is capturing. Takes its bytes, also on failure.
CUresult stream_submit(CUstream stream, struct work work);
bool stream_is_capturing(CUstream stream);
// Begins a capture into the graph, or into a new one for NULL.
CUresult stream_begin_capture(CUstream stream, CUgraph graph);
CUresult stream_end_capture(CUstream stream, CUgraph *graph);
// The graph is NULL unless the stream is capturing. The next captured node follows the tips.
CUresult stream_get_capture(CUstream stream, CUgraph *graph, node_list **tips);
// These wait, print what kernels have printed, and return any fault.
CUresult stream_synchronize(CUstream stream);
CUresult streams_synchronize(void);
