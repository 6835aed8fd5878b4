// Streams and events. Each stream has a thread that does its work in order, so the program runs ahead of it.
// All but streams_synchronize() first return context_problem(), if there is one.
#pragma once
#include "tests/simulated/work.h"

// Queues the work, or adds it to the graph that the stream is capturing. Takes its bytes, also on failure.
CUresult stream_submit(CUstream stream, struct work work);
bool stream_is_capturing(CUstream stream);
// These wait, print what kernels have printed, and return any fault.
CUresult stream_synchronize(CUstream stream);
CUresult streams_synchronize(void);
