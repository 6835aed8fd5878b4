// Lines for people. Names, paths and source all come from outside, so none reaches a terminal as it came.
#pragma once
#include "base/memory.h"

#include <stdio.h>

enum { STATUS_OK, STATUS_DIFFERENT, STATUS_REFUSED };

// Valid UTF-8 that no terminal acts on: any other byte becomes \xNN.
const char *printable(struct arena *arena, const char *text);
// "1 launch", "2 launches".
const char *counted(struct arena *arena, uint64_t count, const char *one, const char *many);
// Whether the stream is a terminal that can change colour and erase a line.
bool takes_escapes(FILE *out);
// One printable line on stderr, after "fpwatch: ". Returns STATUS_REFUSED.
__attribute__((format(printf, 1, 2))) int complain(const char *format, ...);
// The same on stdout, with nothing before it.
__attribute__((format(printf, 1, 2))) void print_line(const char *format, ...);
