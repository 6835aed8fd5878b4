// Tells a NaN that switches a threshold off, as in fmaxf(x, NAN), from one that went wrong.
#pragma once
#include "blame/trial.h"

// For each site, whether it dropped or compared a NaN that is no such setting. A setting comes from the code or the
// arguments with no arithmetic on the way, and is not the negative NaN that a host's arithmetic makes. That of a min or
// a max is also there for every thread.
const bool *sites_dropping_data(struct trial *trial);
