// Kernels of fpwatch's that read a launch's memory after its call has returned. The program may free that memory in any
// later call, so those wait for them; and once a call of another thread has not, there are no more.
#pragma once
#include <stdbool.h>

// These bracket the queueing of such a kernel. False, with nothing to end, once the work has been overtaken.
bool late_work_begin(void);
void late_work_end(void);

// For a call that waits no longer. What has been queued by its return comes before any free that the call makes.
void late_work_overtake(void);
bool late_work_was_overtaken(void);
