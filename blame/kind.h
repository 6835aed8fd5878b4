// All that sets one kind of finding apart. Each is a file in check/kinds/, and a row in check/kinds.h.
#pragma once
#include <stdbool.h>

struct finding;
struct origin;
struct chain;
struct transfer;
struct trial;

// What a step of this kind does to the chain that it is in.
enum role {
    ROLE_PLAIN,
    ROLE_BIRTH, // it makes a NaN or an infinity from what it is given, so a library is not at fault
    ROLE_HIDES, // it turns a NaN or an infinity into an ordinary value, and then names the chain
    ROLE_CAUSE  // the chain keeps this kind and line, whatever follows
};

// Any of the functions may be NULL. Those that search end as trial_search() says.
struct kind {
    const char *name, *summary;
    enum role role;
    bool from_upload; // it stands at the line of its first step, and counts only when it reaches the host
    bool nudges;      // until it has moved more than digits, later launches' digits do not count either
    void (*search)(struct trial *trial);       // a launch that was replayed, and agrees with the GPU
    void (*search_stray)(struct trial *trial); // one whose replay left every allocation
    // A transfer that has hazards. The trial's launch stands for it, and has no code.
    void (*search_transfer)(struct trial *trial, const struct transfer *transfer);
    void (*search_code)(struct trial *trial); // a kernel's code alone, whether it can be replayed or not
    // Finds what its values change in a later launch, where follow_values() alone would not.
    void (*follow)(struct trial *trial, struct chain *chain);
    // Words a NaN or an infinity that was stored; `operation` is the origin's.
    void (*describe)(struct trial *trial, struct finding *finding, const struct origin *origin, const char *operation);
};
