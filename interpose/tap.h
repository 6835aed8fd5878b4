// The tap on device printf. interpose/host.h has the calls that use it.
#pragma once

// For a forked child: the text that is held back is its parent's to print.
void tap_forget(void);
