// Sends the engine the texts of torch.compile's graphs. Each call is for a thread that may enter the interpreter (see
// python_enter()), unless it says otherwise.
#pragma once
#include <stdint.h>

// Dynamo is tracing into this OutputGraph. Only its graph knows the modules, and it may be gone before anything runs.
void compiled_note_tracing(void *output);
// Of a CompiledFxGraph; 0 for one that has not been sent. Any thread may ask.
uint64_t compiled_id(const void *graph);
// Returns its id.
uint64_t compiled_send(void *graph);
