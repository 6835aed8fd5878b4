// Hooks would change what torch.compile does, so modules are found in the frames that call them, and named by walking
// the model once.
#include "interpose/torch_modules.h"
#include "interpose/clock.h"
#include "interpose/host.h"
#include "interpose/python_api.h"
#include "interpose/python_frames.h"
#include "interpose/python_notes.h"
#include "interpose/texts.h"
#include "interpose/torch_compiled.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Only a search of all objects finds the model around a layer that is called on its own. Some programs make a module in
// each step, so those searches get one part in CENSUS_SHARE of the time.
enum { CENSUS_SHARE = 200, NESTING_MAX = 32, VISITS_MAX = 1 << 22 };

enum { WHOLE_MODEL = 1, LAYER };

static struct notes modules = NOTES_START;
static unsigned visits_left;

static bool is_module(void *object)
{
    void *class = python_global("torch.nn.modules.module", "Module");
    return class && py.PyType_IsSubtype(python_type_of(object), class);
}

static void class_name(void *object, char *name, size_t room)
{
    void *string = py.PyObject_GetAttrString(python_type_of(object), "__name__");
    const char *text = python_text(string);
    snprintf(name, room, "%s", text ? text : "");
    py.Py_DecRef(string);
    py.PyErr_Clear();
}

// Compiling, sharding and checkpointing wrap a module, and leave its name as it was.
static bool only_wraps(void *object, const char *key)
{
    char class[WIRE_MODULE_BYTES];
    if (strcmp(key, "module") != 0)
        return fnmatch("_@(orig_mod|*_wrapped_module)", key, FNM_EXTMATCH) == 0;
    class_name(object, class, sizeof class);
    return fnmatch("*DataParallel", class, 0) == 0;
}

// Names the module and those inside it, except any that has a name. The path is empty for a whole model.
// NOLINTNEXTLINE(misc-no-recursion): NESTING_MAX
static void name_tree(struct notes *notes, void *object, const char *path, unsigned depth)
{
    char name[WIRE_MODULE_BYTES];
    if (depth > NESTING_MAX || notes_find(notes, object).number || !is_module(object))
        return;
    if (!*path)
        class_name(object, name, sizeof name);
    notes_put(notes, object, (struct note){text_keep(*path ? path : name), *path ? LAYER : WHOLE_MODEL});
    void *children = python_field(object, "_modules"), *key, *child;
    for (ssize_t position = 0; children && py.PyDict_Next(children, &position, &key, &child);) {
        const char *part = python_text(key);
        part = part && !only_wraps(object, part) ? part : "";
        if (snprintf(name, sizeof name, "%s%s%s", path, *path && *part ? "." : "", part) < (int)sizeof name)
            name_tree(notes, child, name, depth + 1);
        if (!*name && notes_find(notes, child).number == WHOLE_MODEL)
            notes_put(notes, object, notes_find(notes, child));
    }
}

static size_t tree_size(void *object, unsigned depth) // NOLINT(misc-no-recursion): NESTING_MAX
{
    size_t size = 1;
    void *children = depth < NESTING_MAX ? python_field(object, "_modules") : NULL, *key, *child;
    for (ssize_t position = 0; visits_left && children && py.PyDict_Next(children, &position, &key, &child);) {
        visits_left--;
        size += tree_size(child, depth + 1);
    }
    return size;
}

struct tree {
    void *root;
    size_t size;
};

static int larger_first(const void *first, const void *second)
{
    size_t a = ((const struct tree *)first)->size, b = ((const struct tree *)second)->size;
    return (a < b) - (a > b);
}

// Each module gets its name from the largest model that holds it.
static void take_census(void)
{
    void *objects = python_all_objects(), *class = python_global("torch.nn.modules.module", "Module");
    ssize_t object_count = objects && class ? py.PyList_Size(objects) : 0;
    struct tree *trees = object_count > 0 ? malloc((size_t)object_count * sizeof *trees) : NULL;
    size_t count = 0;
    visits_left = VISITS_MAX;
    for (ssize_t i = 0; trees && i < object_count; i++) {
        void *object = py.PyList_GetItem(objects, i);
        if (py.PyType_IsSubtype(python_type_of(object), class))
            trees[count++] = (struct tree){object, tree_size(object, 0)};
    }
    if (count) {
        struct notes fresh = NOTES_START;
        qsort(trees, count, sizeof *trees, larger_first);
        for (size_t i = 0; i < count; i++)
            name_tree(&fresh, trees[i].root, "", 0);
        notes_replace(&modules, &fresh);
    }
    free(trees);
    py.Py_DecRef(objects);
}

static void name_calling_modules(void)
{
    static uint64_t next_census;
    struct python_visit visit;
    struct python_frame frame;
    void *callers[NESTING_MAX];
    unsigned count = 0;
    for (bool more = frame_first(0, &frame); more && count < NESTING_MAX; more = frame_next(&frame))
        if (frame.code.role == CODE_MODULE_CALL && frame_first_local(&frame))
            callers[count++] = frame_first_local(&frame);
    if (!python_enter(&visit))
        return;
    uint64_t start = nanoseconds();
    if (!python_is_free_threaded() && start >= next_census) {
        take_census();
        next_census = start + (nanoseconds() - start) * CENSUS_SHARE;
    }
    while (count)
        name_tree(&modules, callers[--count], "", 0);
    python_leave(&visit);
}

static struct note module_called_by(const struct python_frame *frame, bool may_enter, bool *is_unnamed)
{
    void *module = frame_first_local(frame);
    struct note note = notes_find(&modules, module);
    if (module && !note.number && may_enter) {
        name_calling_modules();
        note = notes_find(&modules, module);
    }
    *is_unnamed |= module && !note.number;
    return note;
}

// A module that belongs to no model, such as one made for a single call, stands back for the one that called it.
struct model_place model_place_now(uint64_t outer, bool may_enter, struct surroundings *around)
{
    struct model_place place = {0};
    struct python_frame frame;
    struct users_line found = {0};
    *around = (struct surroundings){0};
    for (bool more = frame_first(0, &frame); more && frame.address != outer && !(found.is_final && place.in_layer);
         more = frame_next(&frame)) {
        enum code_role role = frame.code.role;
        users_line_see(&found, &frame);
        if (role == CODE_PACKAGE && !found.is_final && !place.package_file) {
            place.package_file = frame.code.file;
            place.package_line = frame_line(&frame);
        } else if (role == CODE_MODULE_CALL && !place.in_layer) {
            struct note note = module_called_by(&frame, may_enter, &around->is_unnamed);
            place.module = note.text ? note.text : place.module;
            place.in_layer = note.text && note.number == LAYER;
        } else if (role == CODE_GENERATED && !around->graph_line && !around->graph) {
            around->graph_line = frame_line(&frame);
        } else if (role == CODE_GRAPH_CALL && !around->graph && frame_first_local(&frame)) {
            around->graph = compiled_id(frame_first_local(&frame));
            if (!around->graph && may_enter)
                around->graph = compiled_send(frame_first_local(&frame));
            around->is_unnamed |= !around->graph;
        } else if (role == CODE_TRACING && may_enter && frame_first_local(&frame)) {
            compiled_note_tracing(frame_first_local(&frame));
        }
    }
    place.file = found.file;
    place.line = found.line;
    place.package_file = place.module ? place.package_file : NULL;
    return place;
}
