// Launches that the driver refuses, and whether their thread then asks the runtime for the error.
#pragma once
#include "cupti/calls.h"
#include "cupti/known.h"

void refusals_note(const struct call *call, const struct known_kernel *kernel, const struct wire_shape *shape);
