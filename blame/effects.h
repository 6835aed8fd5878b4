// What each event does to the memory map, and when a marked value reaches the host.
#pragma once
#include "blame/judge.h"

// launches.c
// Enters a launch's stores, if it was replayed, and the marks that its checks left.
void map_take_launch(struct memory_map *map, struct trial *trial, bool replayed);
// Has the snapshot learn which allocations the arguments point into, which it can only do before the kernel runs.
void ask_about_arguments(const struct launch *launch, struct snapshot *snapshot, bool with_pages);
// For a launch whose stores were not all seen: what it was handed spreads, unless `because` is NULL, since a scan will
// tell. The snapshot may be NULL.
void map_take_gap(struct memory_map *map, struct trial *trial, struct snapshot *snapshot, const char *because);
// For a launch that was not replayed although its scout raised a flag: it may have made again what it last made.
void map_take_muted(struct memory_map *map, struct trial *trial, struct snapshot *snapshot);
// For a launch that has `caught` set, after the others.
void map_take_catch(struct memory_map *map, struct trial *trial, struct snapshot *snapshot);

// transfers.c
// Any but a download or a wait.
void map_take_transfer(struct memory_map *map, struct judge *judge, const struct transfer *transfer,
                       const struct budgets *budgets);
// The snapshot is memory before the download, or NULL. Returns whether any value worth following was in its way.
bool map_take_download(const struct memory_map *map, struct judge *judge, const struct transfer *transfer,
                       struct snapshot *snapshot, const struct budgets *budgets);
// The host can read managed and mapped memory without a call that fpwatch sees.
// `wait` is NULL at a free and at the end. Returns whether a finding's value lay there.
bool map_expose(const struct memory_map *map, struct judge *judge, uint64_t start, uint64_t end,
                const struct transfer *wait);

// recognise.c
// Whether the words around a place on this page look like floats.
bool lies_among_floats(const uint8_t *page, uint64_t place, struct allocation allocation);
// Whether it is the NaN that a GPU makes. An infinity may be a mask, and any other NaN a marker that some host wrote.
bool comes_of_arithmetic(struct value value);
// The first value in a range that a scan would take for a NaN, or for an infinity, of this type. Its address is 0 when
// there is none. A capture keeps it.
struct change find_special(struct snapshot *snapshot, uint64_t start, uint64_t end, enum type type, bool nan);
