// Right arithmetic on the wrong bytes. An event's footprint is held against the memory map, which gives its hazards;
// the checks then try each. A capture has the hazards themselves, so it needs none of the events that led to them.
#pragma once
#include "blame/judge.h"
#include "replay/shadow/observer.h"

// stale.c
// Fills the trial's footprint and hazards, once its first replay has ended in any way.
void hazards_find(struct trial *trial);
// Enters a launch in the map. `replayed`: it has a verdict, so its footprint is true.
void hazards_take_launch(struct memory_map *map, struct trial *trial, bool replayed);
// Both, for a transfer. The trial's launch stands for it.
void hazards_meet_transfer(struct memory_map *map, struct trial *trial, const struct transfer *transfer);
// Adds bytes to the hazard that is like this one, or to a new one.
void hazards_add(struct trial *trial, struct hazard hazard, struct byte_run run);
bool hazard_covers(const struct hazard *hazard, uint64_t address, unsigned size);
// "cudaMalloc at app.cu:12", "smooth at app.cu:30". It lasts as long as the trial.
const char *show_other(struct trial *trial, const struct hazard *hazard);

// other_bytes.c
enum { FILL_COUNT = 3 };
extern const uint32_t other_fills[FILL_COUNT];
// The bytes that memory which repeats this word has from an address on.
uint64_t fill_at(uint32_t fill, uint64_t address);
// Keeps what counts of an experiment with this fill. An output that only holds the fill counts if `copies_count`.
void changes_weigh_fill(struct trial *trial, struct changes *changes, uint32_t fill, bool copies_count);
// What moves when a hazard's bytes hold the first fill that moves anything. The witness is a read of them, and may have
// no instruction and NO_SITE.
struct changes changes_with_hazard(struct trial *trial, const struct hazard *hazard, bool copies_count,
                                   struct lane_step *witness);

// arrays.c
void arrays_find_hazards(struct trial *trial);
void arrays_take_launch(struct memory_map *map, const struct trial *trial, bool replayed);
void arrays_take_transfer(struct memory_map *map, struct archive *archive, const struct transfer *transfer,
                          const struct footprint *footprint);

// streams.c
void streams_find_hazards(struct trial *trial);
// May take the trial's footprint for the kernel's habit.
void streams_take(struct memory_map *map, struct trial *trial, bool is_known);
void streams_forget(struct memory_map *map, uint64_t start, uint64_t end);
