// The checks of one launch, from its verdict to the last kind's search.
#pragma once
#include "blame/trial.h"

struct examination {
    enum verdict verdict;
    struct result result; // of all the searches. Without a verdict it is incomplete, and says why
};

// For a launch that has been replayed, and has then run.
struct examination examine_launch(struct trial *trial);
// For one whose replay did not finish; for a kernel's code alone; and for what a scan saw after a launch.
struct result examine_unfinished(struct trial *trial);
struct result examine_code(struct trial *trial);
struct result examine_sightings(struct trial *trial);

// The launches that nothing has watched since the host last read clean memory.
struct unwatched {
    struct launch first; // its kernel is NULL when there are none
    const char *reason;
    bool by_budget;         // all were left out to save time, so they may well have stored constant infinities
    const char *last_clean; // the kernel of the launch before, or NULL
    uint64_t last_clean_ordinal;
};

// backstop.c: for a download that no finding explains. The trial's launch is the first unwatched one.
struct result examine_download(struct trial *trial, const struct transfer *transfer, const struct unwatched *unwatched);

// verdict.c: compares the replay with the GPU. Reports races and wrong results.
struct examination give_verdict(struct trial *trial);
