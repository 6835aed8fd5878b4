#pragma once

// How any search ends. They are in rising order, so the greater of two stands for both.
struct result {
    enum { RESULT_CLEAN, RESULT_INCOMPLETE, RESULT_FOUND } ending;
    const char *because; // why it is incomplete
};

static inline struct result result_of_both(struct result first, struct result second)
{
    return second.ending > first.ending ? second : first;
}
