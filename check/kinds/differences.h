// The two kinds that explain a difference from the GPU. The verdict calls them.
#pragma once
#include "blame/doubts/doubts.h"
#include "blame/judge.h"
#include "check/kinds.h"

void report_wrong_result(struct trial *trial, const struct comparison *comparison, const struct changes *mismatches);
// Reports a conflict that changes an output in another schedule, or did on the GPU.
void check_race(struct trial *trial, const struct scope *scope, const struct conflicts *conflicts,
                const struct taint *taint, const struct comparison *comparison);
