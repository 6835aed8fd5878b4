// Which memory gets a digest. Nothing is read that the driver does not confirm to be readable from the current context.
#pragma once
#include "cupti/digest_queue.h"

// Its items are reused from one piece of work to the next.
struct targets {
    struct digest_target *items;
    uint32_t count, capacity;
    uint32_t device; // of the current context
    bool is_partial; // something could not be added, or only in part
};

void targets_add_tensor(struct targets *targets, const struct tensor *tensor, uint32_t place);
void targets_add_transfer(struct targets *targets, const struct transfer *transfer);
// The arrays that a launch's parameters point into: tensors where those are known, and otherwise allocations. Returns a
// hash of the parameters that point nowhere.
uint64_t targets_add_arguments(struct targets *targets, const uint8_t *parameters, uint32_t size,
                               enum sketch_format format);
// One of the kernel's module, which the driver has located in the current context.
void targets_add_variable(struct targets *targets, struct allocation variable, uint32_t index,
                          enum sketch_format format);

// Once the program has put pointers in device memory, a kernel may reach any allocation. The first few are then added
// to its arguments.
void targets_note_pointers(void);
// For memory that is new or gone, at once or in a stream's order.
void targets_note_allocation(const struct transfer *transfer, bool is_ordered);
