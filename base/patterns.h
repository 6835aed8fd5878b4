// Shell patterns, with the groups of ksh: @(a|b), ?(a).
#pragma once
#include <fnmatch.h>
#include <stdbool.h>

static inline bool is_like(const char *text, const char *extended_pattern)
{
    return fnmatch(extended_pattern, text, FNM_EXTMATCH) == 0;
}
