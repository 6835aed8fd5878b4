// Turns a cause and its effects into a finding, and gives the checks the words to describe it.
#pragma once
#include "check/changes.h"

struct cause {
    enum kind kind;
    struct writer where;       // its site is NO_SITE for a launch that was not replayed
    const struct trail *trail; // how the value came to this site, the site's own step included; or NULL
    bool capped;               // never more than a warning
};

// Counts the changes under the finding for this kind and line, and marks them; with none that matter, the finding is a
// note. Returns the finding when the caller has to describe it, and NULL when that has been done before.
struct finding *blame(struct trial *trial, struct cause cause, const struct changes *changes);
// Marks changes that follow from an earlier launch's finding.
void blame_earlier(struct trial *trial, const struct trail *trail, const struct changes *changes);

static inline bool is_birth(enum kind kind)
{
    return kind == KIND_INF_BORN || kind == KIND_NAN_BORN || kind == KIND_ZERO_TIMES_NAN;
}

// loss_scaling.c
void note_half_overflow(struct trial *trial, enum kind kind, const struct changes *changes);
// Makes a birth a note, unless the host is seen to read its values.
void expect_finding(struct trial *trial, struct record *record);

struct place place_of(struct trial *trial, uint32_t site);
__attribute__((format(printf, 5, 6))) const struct trail *
trail_at(struct trial *trial, const struct trail *previous, uint32_t site, struct value value, const char *format, ...);

// picture.c and trace.c
const struct picture *picture_of(struct trial *trial, struct writer blamed, const struct changes *changes);
void trace_finding(struct trial *trial, struct writer blamed, struct finding *finding);

// describe.c
// Text that lasts as long as the session.
__attribute__((format(printf, 2, 3))) const char *lasting(struct trial *trial, const char *format, ...);
__attribute__((format(printf, 4, 5))) void add_detail(struct trial *trial, struct finding *finding, const char *label,
                                                      const char *format, ...);
// These last as long as the trial.
const char *show(struct trial *trial, struct value value);
// "0 / 0", "max(0, nan)".
const char *show_operation(struct trial *trial, const struct instruction *instruction, const uint64_t *sources);
// "logf(-1)".
const char *show_call(struct trial *trial, const struct routine *routine, const uint64_t *arguments);
// "app.cu:12", or the instruction.
const char *show_site(struct trial *trial, uint32_t site);
// "thread (3,0,0) of block (1,0,0)".
const char *show_thread(struct trial *trial, struct writer where);
void set_operands(struct finding *finding, const struct instruction *instruction, const uint64_t *sources);
// A store does not say whether an integer is signed.
void show_integers_as(struct finding *finding, enum type type);
// What the instruction gives under these meanings.
struct value result_under(const struct instruction *instruction, unsigned meanings, const uint64_t *sources);
// The program's, unless every line of the site is a library's.
enum fault fault_at(const struct trial *trial, uint32_t site);
