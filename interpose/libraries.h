// Which libraries the program has loaded.
#pragma once
#include <stdbool.h>

// Whether one's path matches an extended shell pattern. `searched` starts at 0 and is the caller's for that pattern:
// the list is searched again only when it has grown, and the answer is false otherwise.
bool library_has_come(const char *pattern, _Atomic unsigned long long *searched);
// What the code at `caller` would have called, but for fpwatch's function of that name; or NULL.
void *library_hidden_function(const char *name, const void *caller);
