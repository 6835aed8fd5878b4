// The wording that the formats share. Results live in the arena.
#pragma once
#include "base/terminal.h"
#include "report/report.h"

static const char *const severity_names[] = {"note", "warning", "error"};
static const char *const fault_names[] = {"program", "library", "build-flag", "undefined-behaviour", "toolchain"};
static const char *const class_names[NUMBER_CLASSES] = {"zero", "subnormal", "normal", "infinite", "nan"};
static const char *const verdict_names[VERDICT_COUNT] = {"exact", "bounded", "diverged", "unchecked"};

const char *demangled(struct arena *arena, const char *name);
// Demangled. Where that would not fit on a line: its own name, and the names that stand out in its template arguments.
const char *short_name(struct arena *arena, const char *name);
// The function's own name, without scopes, template arguments or parameters.
const char *bare_name(struct arena *arena, const char *name);
const char *id_words(struct arena *arena, uint64_t id);
// The path without the working directory, where it lies below that.
const char *nearby_path(const char *path);
// "app.cu:14", without the working directory.
const char *line_words(struct arena *arena, struct source_line source);
const char *bits_words(struct arena *arena, struct value value);

// See users_line().
struct source_line lead_line(const struct finding *finding);

// A finding as people read it. Its texts are not yet printable().
struct account {
    struct source_line lead;
    const char *where;        // that line, or else the kernel
    LIST(struct detail) rows; // all but the two values, the path and the fix; free its items
};

struct account account_of(struct arena *arena, const struct report *report, const struct entry *entry);
// "app.cu:14:9: error: what happened [kind]".
const char *headline_words(struct arena *arena, const struct finding *finding);
// Which processes and GPUs of a merged report had the finding; NULL in any other report.
const char *sighting_words(struct arena *arena, const struct report *report, const struct entry *entry);
const char *step_words(struct arena *arena, const struct step *step);
// How to get source lines, or NULL when no error or warning lacks them.
const char *advice_words(const struct report *report);
// "ranks 0-3, 7" for a merged entry; NULL where no rank is known.
const char *rank_words(struct arena *arena, const struct report *report, const struct entry *entry);
