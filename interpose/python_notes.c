#include "interpose/python_notes.h"
#include "interpose/python_api.h"
#include "interpose/python_frames.h"

#include <search.h>
#include <stdlib.h>

struct noted {
    const void *object;
    void *weak_reference; // tells it from a later object at that address
    struct note note;
};

static int compare_entries(const void *first, const void *second)
{
    uintptr_t a = (uintptr_t)((const struct noted *)first)->object,
              b = (uintptr_t)((const struct noted *)second)->object;
    return (a > b) - (a < b);
}

static void free_entry(void *entry)
{
    if (entry)
        py.Py_DecRef(((struct noted *)entry)->weak_reference);
    free(entry);
}

struct note notes_find(struct notes *notes, const void *object)
{
    pthread_mutex_lock(&notes->lock);
    struct noted **found = tfind(&(struct noted){.object = object}, &notes->tree, compare_entries);
    struct note note = found && python_referent((*found)->weak_reference) == object ? (*found)->note : (struct note){0};
    pthread_mutex_unlock(&notes->lock);
    return note;
}

void notes_put(struct notes *notes, void *object, struct note note)
{
    struct noted *entry = malloc(sizeof *entry), *spare = entry;
    if (entry)
        *entry = (struct noted){object, py.PyWeakref_NewRef(object, NULL), note};
    py.PyErr_Clear();
    pthread_mutex_lock(&notes->lock);
    struct noted **place = entry && entry->weak_reference ? tsearch(entry, &notes->tree, compare_entries) : NULL;
    if (place) {
        spare = *place == entry ? NULL : *place;
        *place = entry;
    }
    pthread_mutex_unlock(&notes->lock);
    free_entry(spare);
}

void notes_replace(struct notes *notes, struct notes *fresh)
{
    pthread_mutex_lock(&notes->lock);
    void *old = notes->tree;
    notes->tree = fresh->tree;
    pthread_mutex_unlock(&notes->lock);
    fresh->tree = NULL;
    tdestroy(old, free_entry);
}
