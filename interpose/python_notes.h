// What fpwatch knows of Python objects, for as long as each lives. It keeps none alive.
#pragma once
#include <pthread.h>
#include <stdint.h>

struct note {
    const char *text; // lasting
    uint64_t number;  // not 0
};

struct notes {
    pthread_mutex_t lock;
    void *tree;
};

#define NOTES_START \
    { \
        PTHREAD_MUTEX_INITIALIZER, NULL \
    }

// Zeroed when there is none. This needs no lock of the interpreter's; the others are for a visit (see python_enter()).
struct note notes_find(struct notes *notes, const void *object);
void notes_put(struct notes *notes, void *object, struct note note);
// Gives `notes` those of `fresh` in place of its own, all at once.
void notes_replace(struct notes *notes, struct notes *fresh);
