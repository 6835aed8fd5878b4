// Where each NaN and infinity in a launch comes from.
#pragma once
#include "blame/excuses.h"
#include "replay/shadow/shadow.h"

enum stage {
    STAGE_CONSTANT, // the program's own code or arguments hold it
    STAGE_LOADED,   // it was in memory, with no mark
    STAGE_POISON,   // or in memory that nobody had written
    STAGE_MARKED,
    STAGE_CONVERTED,
    STAGE_COMPUTED, // the program's own value went through a sum or a product
    // Storing a value from one of these stages is a finding.
    STAGE_NAN_BORN,
    STAGE_INFINITY_BORN,
    STAGE_TIMES_ZERO,
    STAGE_TAG_LOST,
    STAGE_POISON_USED,
    STAGE_COUNT
};

// What happened to all the values that came the same way. The operands are those of the first.
struct origin {
    enum stage stage;
    tag parent;
    struct value value; // TYPE_NONE for loaded bits that no operation has read as a float yet
    struct writer where;
    const struct routine *routine; // NULL when the operation is the site's instruction
    uint64_t sources[MAX_SOURCES];
    const struct write *upload; // or the allocation that was poisoned
    uint64_t address;           // from which it was loaded
    bool tamed;                 // an operation made an ordinary number of it
    tag met;                    // the marked origin to which an operation on both was put down
    const struct trail *trail;  // a mark's; or else made by specials_trail()
    unsigned weight;            // of two NaNs that meet, the result is put down to the heavier one
};

// Tags are too wide for fp8 and block scales. See bytes.c.
struct special_byte {
    tag name;
    struct value value;
    uint64_t block, address;
};

struct specials {
    struct shadow shadow; // its tags are 1 + an index into `origins`
    struct trial *trial;
    struct scope own;
    const struct scope *scope;
    LIST(struct origin) origins;
    struct table known;
    tag *arriving; // at each site
    LIST(tag) printed;
    struct outcome_of_call *outcomes;
    uint32_t outcome_count;
    struct site_loads {
        uint64_t count, first_address, lowest_address, highest_address;
    } * loads;                     // at each site, from global memory
    struct table special_words;    // that were loaded
    struct special_byte *narrowed; // the latest of each thread; NULL in a launch that makes none
    LIST(struct special_byte) stored_bytes;
    const struct trail *handed_bytes;
    bool has_halves;
    bool unfinished;         // following stopped before the blocks did
    bool failed_finite_test; // the kernel asked whether a value from memory was finite, and it was not
};

// Follows them on the first call. The trial owns the result.
struct specials *specials_of(struct trial *trial);
void specials_free(struct specials *specials);

static inline struct origin *origin_at(const struct specials *specials, tag name)
{
    return &specials->origins.items[name - 1];
}

// bytes.c
// Whether a NaN or an infinity may have been converted to a float of one byte.
bool narrows_specials(const struct trial *trial);
void bytes_start(struct specials *specials);
// After the step's own tags have been worked out.
void bytes_track(struct specials *specials, const struct tracked *tracked);

// outputs.c
// Whether the launch may have stored a NaN or an infinity of 16 bits or more.
bool stores_specials(const struct trial *trial);
// The replayed blocks if they are few enough to follow. Else it fills `own` with those that matter most.
const struct scope *scope_of_specials(struct trial *trial, struct scope *own);

// trails.c
const struct trail *specials_trail(struct specials *specials, tag name);
// "0 / 0", "logf(-1)".
const char *show_origin(struct trial *trial, const struct origin *origin);

// stored.c
// Blames each NaN and infinity that the launch stored on its first step, and tells the judge which it discarded.
void blame_stored_specials(struct trial *trial);
// The same for outputs that a scan saw, by the first of them. False, with nothing blamed, unless the scope made it.
bool blame_sighted_specials(struct trial *trial, const struct changes *outputs);
// Tells that these outputs, which have their marks, come of a finding's finite values. The operations that made NaNs or
// infinities of those become steps of its chain, with all else that they made in the launch.
void specials_put_down_to(struct trial *trial, const struct changes *outputs);
// The way of the NaN or infinity that a site reads, or NULL when it is not known.
const struct trail *specials_arriving(struct trial *trial, uint32_t site);
