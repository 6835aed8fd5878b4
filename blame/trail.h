// How a value came to be where it is, and the finding that it belongs to.
#pragma once
#include "base/table.h"
#include "blame/finding.h"

// The starting value of a min or a max.
struct start {
    struct value value;
    bool lowest;      // of a min
    bool in_integers; // integer instructions compare it too
    uint8_t encoding; // an enum encoding, for those
};

// A finding, with what the judge knows of the chain of events that it stands for.
struct chain {
    struct finding finding;
    struct chain *absorbed_by;
    struct chain *family;  // see chains_mix()
    struct start start;    // of a reduction-identity
    bool partly_marked;    // other blocks may have returned that value too
    bool capped;           // never more than a warning
    bool needs_host;       // only a note, unless the host reads one of its values
    bool washed_out;       // a later launch read its values, and stored the same as without them
    bool has_own_cause;    // of a step that hides a value: that value was not always an earlier finding's
    const char *lost;      // why some of its values were not followed to their end, or NULL
    uint64_t latest_event; // the latest launch that was counted
    uint64_t described_in; // the one that the finding tells of

    // See excuses.h.
    bool discarded;       // by the latest launch that read its values
    struct chain *joined; // unless they went into this one's there, and so share its fate
    bool overflowed_half;
    bool went_on; // after a test had caught it
    unsigned failed_rounds;
    unsigned times_ended; // by a discard, or by a test that passed again
    uint64_t passed_in, caught_in;
};

// A value's history, latest step first.
struct trail {
    const struct trail *previous;
    struct step step;
    uint64_t event;                   // in which the step happened, or 0
    struct chain *chain;              // the finding that the value belongs to by now, or NULL
    const struct tensor_view *tensor; // where the first step uploaded it, or NULL
    bool supplied;                    // the value is a NaN that the program itself wrote
    bool uploaded;                    // it is a NaN or an infinity that the first step uploaded
    bool caught;                      // it comes of what a test for finiteness was handed
    bool taken;                       // a later launch has read it; later steps do not inherit this
};

// The finding that a value is reported under, or NULL.
static inline struct chain *chain_of(const struct trail *trail)
{
    struct chain *chain = trail ? trail->chain : NULL;
    while (chain && chain->absorbed_by)
        chain = chain->absorbed_by;
    return chain;
}

// Where values of two findings meet, what becomes of them afterwards cannot be told apart.
void chains_mix(struct chain *first, struct chain *second);
// The one that stands for all that have been mixed.
struct chain *family_of(struct chain *chain);

// Whether following the value further can still change what the user is told.
static inline bool is_open(const struct trail *trail)
{
    const struct chain *chain = chain_of(trail);
    return trail && chain && chain->finding.severity == SEVERITY_WARNING && !chain->finding.read_by.name &&
           !(trail->caught && chain->went_on);
}

// What lasts as long as the run: trails, and texts, each kept once. A zeroed struct is empty.
struct archive {
    struct arena arena;
    struct table texts;
};

const char *archive_text(struct archive *archive, const char *text);
struct names archive_names(struct archive *archive, struct names names);
struct host_call archive_call(struct archive *archive, struct host_call call);
struct trail *trail_extend(struct archive *archive, const struct trail *previous, struct step step, uint64_t event);
// A step that the host made in this call.
__attribute__((format(printf, 6, 7))) const struct trail *trail_on_host(struct archive *archive,
                                                                        const struct trail *previous,
                                                                        struct host_call call, uint64_t event,
                                                                        struct value value, const char *format, ...);
void archive_release(struct archive *archive);
