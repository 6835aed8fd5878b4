// The one record of device memory, by byte range: who wrote it last, and what it carries.
#pragma once
#include "base/ranges.h"
#include "blame/digits/precise.h"
#include "replay/machine/memory.h"

// Elements that all hold one bad value. A mark counts only while memory still has its bits.
struct mark {
    struct range range;
    struct value gpu;
    struct value reference; // TYPE_NONE for a NaN or infinity that is followed for what it is
    bool slight;            // the two differ, but by too little to count as a change
    const struct trail *trail;
    struct allocation allocation;
    uint64_t array; // where the array that holds them seems to start
};

// Where a launch that was not followed in full may have put a finding's NaNs or infinities.
struct spread {
    struct range range;
    struct allocation allocation;
    enum type type;
    const struct trail *trail;
    uint64_t event; // the latest such launch
};

// An element's true value, which a launch that was followed in higher precision left. It counts as a mark does.
struct residue {
    struct range range;
    uint64_t bits;
    uint64_t kernel; // the hash of its name
    struct precise value;
};

// An element that a kernel updates in place, launch after launch.
struct update {
    struct range range;
    uint64_t bits, kernel;
    uint64_t first, latest; // the ordinals of the launches in which it was seen to keep these bits
    uint64_t period;        // the fewest launches between two in which it was seen at all; 0 after the first
    unsigned sightings;     // of it keeping them
    bool has_moved;
    double least;   // of the updates that were lost, in magnitude. They all have its sign
    double largest; // of all updates
};

struct carried {
    LIST(struct residue) residues;
    LIST(struct update) updates;
};

enum author {
    AUTHOR_NOBODY, // it has only been allocated
    AUTHOR_UPLOAD,
    AUTHOR_FILL,
    AUTHOR_KERNEL, // whose NaNs and infinities all have marks
    AUTHOR_UNKNOWN // something wrote at least some of it
};

struct write {
    struct range range;
    enum author author;
    uint64_t event;
    uint64_t first;        // byte of the transfer
    struct host_call call; // unless a kernel wrote it
    bool floats;           // that kernel stores nothing else
};

// What one allocation has of one finding's values, or of the program's own. It sums up the marks and spreads.
struct holding {
    struct allocation allocation;
    uint64_t start;            // of the first array that has any
    const struct trail *trail; // the latest
    enum type type;
};

// What the launches of a framework's latest operation have spread, until its results show where their arrays end.
struct loose_spreads {
    uint64_t operation, first_event;
    LIST(struct range) arrays;
    LIST(struct spread) covered; // older ones that those took the place of
};

// A zeroed struct is empty.
struct memory_map {
    struct ranges tensors; // that a framework's operators have returned, and may have freed since
    struct loose_spreads loose;
    struct ranges marks, spreads, writes;
    struct ranges starts; // of struct mark: sentinels that kernels stored. Those with a reference are partial results
    struct ranges residues, updates;
    struct ranges arrays, unwritten; // see stale/arrays.c
    struct ranges readers, writers;  // see stale/streams.c
    bool hides_order;                // a kernel has waited for other work
    LIST(struct holding) holdings;
    struct write poisoned[POISON_TAGS]; // the allocation that each tag was given to
    uint64_t latest_gap;                // no later event wrote memory unseen
    uint64_t gap_before_latest;
};

// Adds one element to a set of marks, in place of any other there. Its range is set here.
void marks_add(struct ranges *marks, uint64_t address, struct mark mark);
void marks_put(struct ranges *marks, struct mark mark);
static inline const struct mark *marks_at(const struct ranges *marks, uint64_t address)
{
    return ranges_at(marks, address);
}
// Whether the element at an address held the mark's bits before the event. A capture then keeps them.
bool mark_holds(const struct mark *mark, uint64_t address, struct snapshot *snapshot);
// The whole elements of a mark that lie in a range.
#define EACH_ELEMENT(at, mark, from, to) \
    for (uint64_t at##_size = type_size((mark)->gpu.type), \
                  at = (MAX((mark)->range.start, from) + at##_size - 1) / at##_size * at##_size; \
         (at) < MIN((mark)->range.end, to) && at##_size <= MIN((mark)->range.end, to) - (at); (at) += at##_size)

// Only a NaN or an infinity can be recognised again after a gap.
bool is_recognisable(const struct trail *trail, enum type type);
// The spread whose values may be at an address, since no write that was seen came later; or NULL.
const struct spread *map_spread_at(const struct memory_map *map, uint64_t address);
// The upload or fill that last wrote an address, or NULL.
const struct write *map_upload_at(const struct memory_map *map, uint64_t address);
// Whether nothing can have written the address since.
bool map_is_fresh_upload(const struct memory_map *map, uint64_t address);
// The same, leaving out the launch that a scan has just looked at.
bool map_is_fresh_upload_but_for(const struct memory_map *map, uint64_t address, const struct launch *launch);
// The allocation that fpwatch filled with this word, or NULL.
const struct write *map_poisoned_with(const struct memory_map *map, uint32_t word);

// Each change to marks or spreads ends with map_settle().
void map_write(struct memory_map *map, struct write write, uint64_t most_writes);
void map_spread(struct memory_map *map, struct spread spread);
// Takes marks off a range. Returns whether it had any.
bool map_unmark(struct memory_map *map, uint64_t start, uint64_t end);
// Beyond `most_marks` ranges, marks become spreads, or are lost to their findings.
void map_make_room(struct memory_map *map, uint64_t most_marks, uint64_t event);
// NaNs and infinities that have reached the host can change no verdict, so each array of them becomes one spread.
void map_pool_reported(struct memory_map *map, uint64_t event);
// Enters what a launch leaves of these two. Beyond `most` of either, the older ones are forgotten.
void map_carry(struct memory_map *map, const struct carried *carried, uint64_t most);
void map_settle(struct memory_map *map);
void map_release(struct memory_map *map);

static inline bool allocation_has(struct allocation allocation, uint64_t address)
{
    return address - allocation.base < allocation.size;
}

bool launch_points_into(const struct launch *launch, uint64_t start, uint64_t size);
static inline bool launch_is_handed(const struct launch *launch, const struct holding *holding)
{
    return launch_points_into(launch, holding->allocation.base, holding->allocation.size);
}
// The nearest argument at or before an address, and the nearest after it; or the bound, where that is nearer.
uint64_t array_start(const struct launch *launch, uint64_t lowest, uint64_t address);
uint64_t array_end(const struct launch *launch, uint64_t highest, uint64_t address);

static inline uint64_t allocation_end(struct allocation allocation)
{
    return allocation.base + allocation.size;
}

// handed.c
// The NaNs or infinities that a launch's arguments point at.
struct handed {
    const struct trail *trail; // of a finding: an open one before others, a mark's before a spread's, then the latest
    enum type type;
    bool is_exact;
    const struct trail *uploaded; // of the program's own
};

// `classes` is a set of enum number_class. With a snapshot, marks that no longer hold are left out.
struct handed map_handed(const struct memory_map *map, const struct launch *launch, unsigned classes,
                         struct snapshot *snapshot);
// Mixes all the findings that the launch is handed with this one, or with each other. Returns one of them, or NULL.
struct chain *map_mix_handed(const struct memory_map *map, const struct launch *launch, struct chain *chain);
