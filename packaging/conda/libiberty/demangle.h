// conda-forge's GCC has libiberty, but not this header. These are the parts that fpwatch uses.
#pragma once

enum { DMGL_PARAMS = 1 << 0, DMGL_ANSI = 1 << 1, DMGL_RET_DROP = 1 << 6 };

char *cplus_demangle_v3(const char *mangled, int options);
