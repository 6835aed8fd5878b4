// Which launches are watched at all: the program's pauses, the launch window, and the overhead budget.
#pragma once
#include "cupti/known.h"
#include "interpose/clock.h"

void budget_pause(bool pause);
// Counts a launch, and says why it is not to be watched; or PROBLEM_NONE.
enum problem budget_admit(const struct known_kernel *kernel, enum problem obstacle);
// The same for a kernel that has had PROBLEM_BUDGET, but counts the launch only when it has that again.
bool budget_passes_over(const struct kernel_history *history, enum problem obstacle);
// A graph's launch is admitted as a whole, or its last kernels would never get their turn. All the time until the tab
// is closed is charged then. No tab is open unless this returns PROBLEM_NONE.
enum problem budget_open_tab(bool watched_before);
void budget_close_tab(void);
bool budget_is_spent(void);
// Time by which fpwatch held the program up, and the part of it that the GPU spent on the program's own work.
void budget_charge(uint64_t time);
void budget_refund(uint64_t time);
