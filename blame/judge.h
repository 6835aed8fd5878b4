// The one judge. It turns a cause and its effects into a finding, joins findings into chains, and sets every severity.
// One cause is one finding, however many threads, launches and later kernels it touches.
#pragma once
#include "blame/describe.h"

struct hiding {
    struct chain *hider, *hidden;
};

// Set the first two, and zero the rest.
struct judge {
    struct archive *archive;
    unsigned traced; // the number of the finding that gets a trace, or 0
    finding_list findings;
    struct table chains; // by kind and line
    LIST(struct hiding) hidings;
};

struct cause {
    const struct kind *kind;
    struct writer where;       // its site is NO_SITE for a launch that was not replayed
    const struct trail *trail; // how the value came to this site, the site's own step included; or NULL
    bool capped;               // never more than a warning
    bool needs_host;           // see struct chain
};

// Counts the changes under the finding for this kind and line, and marks them; with none that matter, the finding is a
// note. Returns the finding when the caller has to describe it, and NULL when that has been done before.
struct finding *blame(struct trial *trial, struct cause cause, const struct changes *changes);
// Marks changes that follow from an earlier launch's finding.
void blame_earlier(struct trial *trial, const struct trail *trail, const struct changes *changes);
// Enters a step of which no output is known yet, so that a step which hides its value can name it. Returns the trail
// under its finding. That is in `*fresh` too when the caller has to describe it.
const struct trail *blame_in_advance(struct trial *trial, struct cause cause, struct finding **fresh);
// Notes that a step of this kind, at this site, is part of the trail's chain.
void blame_link(struct trial *trial, const struct trail *trail, const struct kind *kind, uint32_t site);
// Ends the message of a finding that hides a value with where that value came from.
void name_origin(struct trial *trial, struct finding *finding, const struct trail *trail);

// Raises the finding to an error, unless it is capped. `call` is how the host read the value at the end of `trail`.
void judge_reached_host(struct judge *judge, const struct trail *trail, struct host_call call, uint64_t event);
// Raises a finding to an error whose harm needs no way to the host.
void judge_certain(struct finding *finding);
// At the end of the run.
void judge_finish(struct judge *judge, const struct memory_map *map);
void judge_release(struct judge *judge);

// path.c
void finding_add_event(struct finding *finding, uint64_t event);
// Adds the trail's events too.
void finding_set_path(struct finding *finding, struct archive *archive, const struct trail *trail);
