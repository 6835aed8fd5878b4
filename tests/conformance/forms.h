// Every arithmetic form of PTX, each as a kernel that applies it to one case for each thread.
#pragma once
#include "base/memory.h"
#include "ieee/type.h"

enum { CASE_SOURCES = 4, CASE_RESULTS = 2, FORM_THREADS = 256 };

struct shape {
    enum type type; // TYPE_NONE: a bit count or a position, held in 32 bits
    unsigned count; // of packed values
};

struct form {
    const char *text;
    struct shape result, sources[CASE_SOURCES];
    unsigned source_count;
    bool unrecorded;
};

typedef LIST(struct form) form_list;

// With `unrecorded`, these are followed by forms that no GPU has run, most of which sm_90 lacks.
form_list forms_list(struct arena *arena, bool unrecorded);

// Whether a thread's results depend on its neighbours' cases.
bool form_is_collective(const struct form *form);

// Of the PTX in which a form is replayed.
const char *form_header(const struct form *form);
// The entry `name(sources, results)`. Thread i reads CASE_SOURCES words of 64 bits, and writes CASE_RESULTS.
char *form_kernel(struct arena *arena, const struct form *form, const char *name);
// Edge values first and seeded random ones after. A longer list starts with the shorter one.
void form_cases(const struct form *form, size_t count, uint64_t *sources);
