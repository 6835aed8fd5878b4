// A float of a replay beside its true value: what the same path gives without rounding. It also knows where most of its
// error was made, and which step magnified that most.
#pragma once
#include "blame/trail.h"
#include "replay/shadow/exact.h"

enum { INPUT_DRIFTS = 4, DRIFTS = INPUT_DRIFTS + 2, ENOUGH_DIGITS = 2 };

// A step is to blame when it magnifies the error so much, and without that the value would have been tolerated.
static const double LEAST_GAIN = 16, MOST_GAIN = 0x1p100;

// Where most of a value's error was made.
enum __attribute__((packed)) source {
    SOURCE_NONE,      // there is none, or it is nobody's fault: an approximation's, or one that was judged harmless
    SOURCE_EXTRACTED, // the true value was 0, so the program has taken a rounding error out, as Kahan's sum does
    SOURCE_ROUNDING,
    SOURCE_CONVERSION, // to a narrower type
    SOURCE_CLIPPING,   // one that zeroed or saturated the value
    SOURCE_FINDING     // an earlier launch lost the digits, and has been blamed
};

// Other ways to run the same path.
enum variant {
    VARIANT_FLOAT,    // no value is narrower than a float
    VARIANT_DOUBLE,   // or than a double
    VARIANT_REPAIRED, // as compiled, but for the sites of an experiment
    VARIANT_COUNT
};

struct precise {
    struct wide exact;
    double computed;
    double errors[VARIANT_COUNT];
    // How far the true value moves when each input moves by up to a rounding, for some random choices of those moves.
    // The last ones move the code's constants instead.
    double drifts[DRIFTS];
    double doubt; // a bound on the error of `exact`

    const struct trail *earlier; // when the error was made in an earlier launch; `origin` is NO_SITE then
    uint32_t origin;
    uint32_t made_at;   // the site whose result it is; NO_SITE for a value from outside the launch
    uint32_t serial;    // tells it from the other results of its run
    uint32_t magnifier; // the site, or NO_SITE
    float gain;         // its share of the relative error, as a factor
    uint32_t call;      // of a math function, for a value that was made inside one; the tracker's
    enum source source;
    enum type type, narrowest; // the second is of any value on its way
    enum type rounded_to;      // at the origin
    uint8_t depth;             // of the products, divisions and functions on its way: see struct exact
    uint8_t launches;          // that it has been carried through
    bool is_square;
    struct magnification {
        bool subtracts, meets_input; // it is a subtraction; and an input is one of its terms
        uint8_t depth;               // of its deepest operand
        bool of_inputs;              // an operand depends on them
        bool meets_square;           // a square is one of its terms, as in a variance
        bool compares;               // its sign was dropped at once, so it only tells how well the terms agree
        uint8_t steps_since;
    } how;
};

// The most by which rounding to the type moves a normal number, as a share of it.
static inline double rounding_of(enum type type)
{
    return 1 / (double)(UINT64_C(2) << type_facts[type].fraction_bits);
}

// Whether a conversion gave the type's largest number for one that lay well beyond it.
static inline bool is_saturated(enum type type, double before, double after)
{
    return fabs(after) > 1 && fabs(before) - fabs(after) > 2 * rounding_of(type) * fabs(before);
}

static inline double precise_true(const struct precise *value)
{
    return wide_double(&value->exact);
}

// Infinite for a value that has become a NaN or an infinity.
static inline double precise_error(const struct precise *value)
{
    if (!isfinite(value->computed))
        return INFINITY;
    return value->computed - precise_true(value) - (value->exact.exponent ? 0 : value->exact.low);
}

// A value with no history. It may be the rounding of another to `given_as`; with TYPE_NONE it is what it is.
struct precise precise_input(enum type type, double value, enum type given_as);
// The same for a constant of the code.
struct precise precise_constant(enum type type, double value);
void precise_negate(struct precise *value);
// By 2^exponent.
void precise_scale(struct precise *value, int exponent);

struct precise_step {
    uint32_t site;
    enum type type;
    double computed;
    bool converts; // to a narrower type
    bool repaired;
    struct wide value; // the rest is as in struct exact
    double doubt;
    bool subtracts;
    unsigned count;
    const struct precise *operands;
    const double *slopes;
    const unsigned *depths;
    bool squares, drops_sign;
    const double *drifts; // NULL when the slopes tell them
};

struct precise precise_result(const struct precise_step *operation);
// The largest of the inputs' drifts, and of the constants'.
double precise_drift(const struct precise *value);
double precise_drift_by_constants(const struct precise *value);
// The decimal digits in which a value with this error is right, from 0 up to those of its type.
double precise_digits(const struct precise *value, double error);
