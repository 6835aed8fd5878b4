// Where the tensors of PyTorch's pool end, and which of them are new.
#pragma once
#include "event/wire.h"

// For each result of each operator.
void storage_note(const struct tensor *tensor);
// For a result that nothing has written.
void storage_report_empty(const struct tensor *tensor);
// Tensors may have been made that no operator returned, so no bounds can be trusted again.
void storage_doubt(void);
// Empty when none is known to hold the address.
struct byte_run storage_at(uint64_t address);
// Adds the storage that each parameter points into.
void storage_describe(struct wire_launch *launch, const uint8_t *parameters);
