// The one judge. It turns a cause and its effects into a finding, joins findings into chains, and sets every severity.
// One cause is one finding, however many threads, launches and later kernels it touches.
#pragma once
#include "blame/describe.h"

// Set the first two, and zero the rest.
struct judge {
    struct archive *archive;
    unsigned traced; // the number of the finding that gets a trace, or 0
    finding_list findings;
    struct table chains;       // by kind and line
    uint64_t half_overflow_in; // the first launch to store an f16 NaN or infinity since the program tested for one
};

struct cause {
    const struct kind *kind;
    struct writer where;       // its site is NO_SITE for a launch that was not replayed
    const struct trail *trail; // how the value came to this site, the site's own step included; or NULL
    bool capped;               // never more than a warning
};

// Counts the changes under the finding for this kind and line, and marks them; with none that matter, the finding is a
// note. Returns the finding when the caller has to describe it, and NULL when that has been done before.
struct finding *blame(struct trial *trial, struct cause cause, const struct changes *changes);
// Marks changes that follow from an earlier launch's finding.
void blame_earlier(struct trial *trial, const struct trail *trail, const struct changes *changes);

// Raises the finding to an error, unless it is capped. `call` is how the host read the value at the end of `trail`.
void judge_reached_host(struct judge *judge, const struct trail *trail, struct host_call call, uint64_t event);
// The launch asked whether a value was finite, and it was not. Births since a half overflowed are then meant, and
// become notes unless the host is seen to read their values.
void judge_overflow_test(struct trial *trial);
// At the end of the run.
void judge_finish(struct judge *judge);
void judge_release(struct judge *judge);
