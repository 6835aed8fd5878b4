// Even a launch that is only counted costs a callback. Where that alone would break the overhead budget, the callbacks
// of launches are turned off for a spell.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// Bracket a launch call. When entering returns false, the call is to be ignored, and has no leaving.
bool blind_enter_launch(void);
void blind_leave_launch(void);

bool is_blind(void);
// Returns whether the spell has begun.
bool go_blind(uint64_t nanoseconds);
