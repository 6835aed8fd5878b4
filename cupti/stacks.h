// The calling thread's return addresses. Unwinding a framework's stack takes longer than a launch, so a stack that has
// been unwound is recognised afterwards by the words in which its return addresses lay.
#pragma once
#include "event/wire.h"

// Loads the unwinder, which is better done outside a callback.
void stacks_open(void);
// Innermost first. Returns how many.
size_t stacks_walk(void *frames[WIRE_FRAMES]);
