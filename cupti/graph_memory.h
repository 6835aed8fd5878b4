// The allocations of the one graph whose nodes are being run outside it. The driver has mapped them, so kernels reach
// them, but its own copies and queries know nothing of them.
#pragma once
#include "cupti/aids.h"

// Makes room for so many allocations at a time. Only for the thread that has claimed the graphs' memory.
bool graph_memory_open(const struct aids *aids, size_t count);
void graph_memory_close(void);
void graph_memory_add(struct allocation allocation);
// Returns what it has removed.
struct allocation graph_memory_remove(uint64_t base);

// Its size is 0 when none holds the address.
struct allocation graph_memory_find(uint64_t address);
// Reads any device memory. Only while the GPU is idle, and for the thread whose turn it is.
bool read_device_memory(void *to, uint64_t from, size_t size);
