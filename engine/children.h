// The kernels that a kernel launches from the device. They store to its memory, so its scan has to look for their
// types, and must not take their constants for faults.
#pragma once
#include "kernel/program.h"

// Adds the code of all its descendants to the kernel's hidden outline. Does nothing for a kernel that launches none.
void outline_children(struct program *program, struct kernel *kernel);
