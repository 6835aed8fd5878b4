// The checks of one launch, from its verdict to the last kind's search.
#pragma once
#include "blame/changes.h"
#include "blame/trial.h"

// What a NaN or infinity that is stored counts as, by the enum stage at which it was made.
extern const struct kind *const kinds_of_stages[];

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
// afar.c: for a launch whose code was not read. Reports the outputs, which are the matches of one sighting.
void report_from_afar(struct trial *trial, const struct scan_hit *sighting, const struct changes *outputs);
// Notes on a finding that the launch hands its values to other ranks.
void note_sending(struct trial *trial);

enum { UNWATCHED_POINTERS = 32 };

// The launches that nothing has watched since the host last read clean memory.
struct unwatched {
    struct launch first; // its kernel is NULL when there are none
    const char *reason;
    bool by_budget;         // all were left out to save time, so they may well have stored constant infinities
    const char *last_clean; // the kernel of the launch before, or NULL
    uint64_t last_clean_ordinal;
    // Under a budget: where a watched launch first passed on a NaN that it had loaded; or NULL.
    const struct trail *holder;
    const char *holder_text;
    uint64_t pointers[UNWATCHED_POINTERS]; // among their arguments, since the host last waited
    unsigned pointer_count;
};

// backstop.c. `reason` is NULL for a launch that was replayed.
void unwatched_take_launch(struct unwatched *unwatched, struct archive *archive, const struct launch *launch,
                           const char *reason, bool is_clean);
// Returns whether the trial's launch has become the holder.
bool unwatched_take_holder(struct unwatched *unwatched, struct trial *trial);
// For what the host reads, and no finding explains. The trial's launch is the first unwatched one.
struct result examine_download(struct trial *trial, const struct transfer *transfer, struct unwatched *unwatched);
struct result examine_wait(struct trial *trial, const struct transfer *wait, struct unwatched *unwatched);

// verdict.c: compares the replay with the GPU. Reports races and wrong results.
struct examination give_verdict(struct trial *trial);

// See search_transfer in struct kind.
void examine_transfer(struct trial *trial, const struct transfer *transfer);
