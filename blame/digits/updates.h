// Updates in place that round away launch after launch, while their exact total grows.
#pragma once
#include "blame/changes.h"

// What is said of the first of the changes.
struct lost_updates {
    struct writer where; // the rounding that lost them
    double update, step; // the least of them, and the distance to the next number
    uint64_t launches;   // in which it had no effect
    unsigned sightings;  // those that were seen
    uint64_t elements;   // of the array, that were updated and followed
    enum type wider;     // in which the replay kept the update; or TYPE_NONE
    double wider_digits;
};

void find_lost_updates(struct trial *trial,
                       void (*report)(struct trial *, const struct lost_updates *, const struct changes *));
