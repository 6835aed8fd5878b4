// The good digits of a launch's outputs, and which of them have lost theirs through the program's fault.
#pragma once
#include "blame/digits/tracker.h"

enum loss {
    LOSS_NONE,
    LOSS_EXCUSED, // it has under two good digits, and that is no fault
    LOSS_CANCELLED,
    LOSS_NARROWED,
    LOSS_INHERITED // from an earlier launch's finding
};

// The outputs that one line stored in one array.
struct neighbours {
    uint64_t array;
    enum type type;
    uint64_t count;          // that are not 0
    double largest, squares; // the second is in units of the first
    double scale;            // their root mean square
    uint64_t inaccurate, at_fault;
};

struct digits {
    struct tracker tracker;
    uint64_t blocks, steps;   // that were followed, and that it had for them; 0 when the launch was not followed
    uint64_t deep_operations; // 0 when 100 bits were enough
    struct verdict_on_output {
        struct neighbours *neighbours; // NULL when the GPU left other bits there
        enum loss loss;
    } * verdicts;         // one for each output
    struct table merges;  // the trails of conversions that later launches may blame, by site
    bool extracts_errors; // some output is a rounding error that the program took out
};

extern const char digits_purpose[];

// Follows the launch on the first call. The trial owns the result.
struct digits *digits_of(struct trial *trial);
// Starts an experiment's tracker, which finds the same true values as the launch's own.
void digits_start_tracker(struct trial *trial, struct tracker *tracker);
void digits_free(struct trial *trial);

// The share of its true value, and of its neighbours', by which an output may be off.
double tolerance_of(const struct precise *value);
// Whether the value is off by more with this error, where its neighbours have this scale.
bool is_inaccurate_by(const struct precise *value, double error, double scale);
// What a site's conversions did beyond ordinary rounding. NULL stands for a site that made none.
bool conversions_merge(const struct conversions *site);
bool conversions_zero(const struct conversions *site);
bool conversions_saturate(const struct conversions *site);
// A key for the source line of a site. Without lines, a kernel has one.
uint64_t line_key(const struct kernel *kernel, uint32_t site);
