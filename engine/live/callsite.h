// Turns a watched program's return addresses into the call that it made and its own line, with libdw.
#pragma once
#include "event/wire.h"

#include <sys/types.h>

struct callsites;

struct callsites *callsites_create(pid_t pid);
void callsites_free(struct callsites *callsites);
// Whether a launch was made by the code that nvcc writes for <<<>>>.
bool callsites_has_stub(struct callsites *callsites, const struct wire_call *call, const char *kernel);
// The kernel is the one being launched, or NULL. The range lasts until the next call, and the other texts as long as
// `callsites`.
struct host_call callsites_find(struct callsites *callsites, const struct wire_call *call, const char *kernel);
