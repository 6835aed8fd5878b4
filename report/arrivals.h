// A value that went from one rank to others has a finding on each.
#pragma once
#include "report/report.h"

// In a report that has just been merged, makes each arrival a step of the finding whose value was sent, if that can be
// told, and has that finding say on which ranks it was born.
void join_arrivals(struct report *merged);
