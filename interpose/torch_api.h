// What fpwatch uses of libtorch: its observers of operators (ATen/record_function.h), and its stable C interface to
// tensors. A `record` is an at::RecordFunction.
#pragma once
#include "event/event.h"

enum record_scope { SCOPE_OPERATOR = 0, SCOPE_BACKWARD = 1, SCOPE_USER = 7 };

struct observer_pair {
    // It returns a std::unique_ptr, so `result` is where that goes, and has to be returned.
    void **(*start)(void **result, const void *record);
    void (*end)(const void *record, void *context);
};

// True once, when libtorch is first found loaded. The others need that.
bool torch_find(void);
void torch_observe(enum record_scope scope, struct observer_pair pair, bool needs_outputs, bool needs_inputs);

const char *record_name(const void *record);

// Autograd numbers the nodes that each thread makes.
struct node_number {
    uint64_t thread, sequence;
};

struct node_number torch_next_node(void);
// The next two need a record's private layout, and fail where that is not recognised.
bool record_node(const void *record, struct node_number *node);
// Plain tensors on a GPU among an operator's results. Returns how many there are.
size_t record_outputs(const void *record, struct tensor *tensors, size_t room);

// Its items are reused from one call to the next.
struct tensor_list {
    struct tensor *items;
    size_t count, capacity;
    bool is_partial; // a tensor could not be read, or there was no room for it
};

// These take those in lists too. The arguments are there only while the operator starts, and `most` are looked at.
void record_all_outputs(const void *record, struct tensor_list *tensors);
void record_inputs(const void *record, size_t most, struct tensor_list *tensors);
bool record_starts_with_list(const void *record);

// The stream in which this thread's operators leave their results. Leaves `*stream` alone when that cannot be asked.
void torch_current_stream(uint32_t device, void **stream);
