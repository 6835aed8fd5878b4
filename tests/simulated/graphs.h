// Graphs, as stream capture makes them. Each is a chain: a node follows the one that was captured before it.
#pragma once
#include "tests/simulated/work.h"

CUgraph graph_create(void);
// Takes the work's bytes, also on failure.
CUresult graph_append(CUgraph graph, struct work work);
