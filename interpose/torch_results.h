// What an operator has written: the tensors that it returns, or where it returns none, those that it changes in place.
#pragma once
#include "interpose/torch_api.h"

// A node of a CUDA graph has no operator around it when it runs, and counts as one at this depth.
enum { NODE_DEPTH = 63 };

// Has `take` called on this thread when the operator at this depth returns. It may be given no tensors.
typedef void results_taker(int depth, const struct tensor_list *results);
void results_await(int depth, results_taker *take);

void results_begin_operator(const void *record, int depth);
void results_end_operator(const void *record, int depth);
// Only an operator's last node has its results.
void results_end_node(struct tensor *results, size_t count);
