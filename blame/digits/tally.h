// Fills a kernel's table of digits from one run of the tracker. A value counts once, for the line that made it, when it
// leaves that line; so a sum counts, and its partial sums do not.
#pragma once
#include "blame/digits/precise.h"
#include "blame/trial.h"

struct tally;

struct tally *tally_create(struct trial *trial);
// `reader` is a site, or NO_SITE for memory.
void tally_read(struct tally *tally, const struct precise *value, uint32_t reader);
// A store counts for its own line too.
void tally_store(struct tally *tally, const struct precise *value, uint32_t site);
// Adds it to the trial's table, and frees it.
void tally_finish(struct tally *tally, uint64_t blocks);
