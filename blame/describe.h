// Values, operations and places in words.
#pragma once
#include "blame/changes.h"

// What the framework calls the work of this site, which may be NO_SITE. They last as long as the run.
struct names names_at(const struct trial *trial, uint32_t site);
struct place place_of(struct trial *trial, uint32_t site);
__attribute__((format(printf, 5, 6))) const struct trail *
trail_at(struct trial *trial, const struct trail *previous, uint32_t site, struct value value, const char *format, ...);

// A step in which the launch only passed the value on.
const struct trail *trail_passing(struct trial *trial, const struct trail *previous, uint32_t site, struct value value,
                                  const char *text);

// The first step of a value that an upload or a fill left at an address.
const struct trail *trail_of_upload(struct trial *trial, const struct write *upload, uint64_t address,
                                    struct value value);
// Text that lasts as long as the run.
__attribute__((format(printf, 2, 3))) const char *lasting(struct trial *trial, const char *format, ...);
__attribute__((format(printf, 4, 5))) void add_detail(struct trial *trial, struct finding *finding, const char *label,
                                                      const char *format, ...);
// These last as long as the trial.
const char *show(struct trial *trial, struct value value);
// "0 / 0", "max(0, nan)".
const char *show_operation(struct trial *trial, const struct instruction *instruction, const uint64_t *sources);
// "logf(-1)".
const char *show_call(struct trial *trial, const struct routine *routine, const uint64_t *arguments);
// "app.cu:12", or the instruction.
const char *show_site(struct trial *trial, uint32_t site);
// "thread (3,0,0) of block (1,0,0)".
const char *show_thread(struct trial *trial, struct writer where);
void set_operands(struct finding *finding, const struct instruction *instruction, const uint64_t *sources);
// A store does not say whether an integer is signed.
void show_integers_as(struct finding *finding, enum type type);
// What the instruction gives under these meanings.
struct value result_under(const struct instruction *instruction, unsigned meanings, const uint64_t *sources);
// The program's, unless every line of the site is a library's.
enum fault fault_at(const struct trial *trial, uint32_t site);

// Whether the site is in machine code that came built with a library, so that the user has no flag to change.
bool is_prebuilt(const struct trial *trial, uint32_t site);
// Whether one of NVIDIA's math libraries launched the kernel.
bool is_vendors(const struct launch *launch);

// picture.c and trace.c
const struct picture *picture_of(struct trial *trial, struct writer blamed, const struct changes *changes);
void trace_finding(struct trial *trial, struct writer blamed, struct finding *finding);
