// interpose/host.h has the calls that speak.
#pragma once
#include <stdbool.h>

// For a leader that is ending, whose last line will say them.
void leave_gaps_to_conclusion(void);
void say_gap_of_no_conclusion(void);
// Whether this process has reported a gap that no engine heard.
bool has_unheard_gap(void);
