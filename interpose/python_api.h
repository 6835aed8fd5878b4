// CPython's C API, for what cannot be read from frames. Nothing that is called through it runs the program's code.
#pragma once
#include <stdbool.h>
#include <sys/types.h>

// X(result, name, parameters). Objects are `void *`.
#define PYTHON_FUNCTIONS(X) \
    X(int, PyGILState_Ensure, (void)) \
    X(void, PyGILState_Release, (int)) \
    X(void, PyErr_Fetch, (void **, void **, void **)) \
    X(void, PyErr_Restore, (void *, void *, void *)) \
    X(void, PyErr_Clear, (void)) \
    X(int, PyGC_Disable, (void)) \
    X(int, PyGC_Enable, (void)) \
    X(void, Py_IncRef, (void *)) \
    X(void *, PyTuple_GetItem, (void *, ssize_t)) \
    X(void, Py_DecRef, (void *)) \
    X(void *, PySys_GetObject, (const char *)) \
    X(void *, PyObject_GenericGetDict, (void *, void *)) \
    X(void *, PyObject_GetAttrString, (void *, const char *)) \
    X(void *, PyObject_CallNoArgs, (void *)) \
    X(int, PyType_IsSubtype, (void *, void *)) \
    X(void *, PyDict_GetItemString, (void *, const char *)) \
    X(int, PyDict_Next, (void *, ssize_t *, void **, void **)) \
    X(ssize_t, PyList_Size, (void *)) \
    X(void *, PyList_GetItem, (void *, ssize_t)) \
    X(const char *, PyUnicode_AsUTF8, (void *)) \
    X(void *, PyWeakref_NewRef, (void *, void *))

extern struct python_api {
#define X(result, name, parameters) result(*name) parameters; // NOLINT(bugprone-macro-parentheses)
    PYTHON_FUNCTIONS(X)
#undef X
} py;

struct python_visit {
    int lock;
    bool collected;
    void *error[3];
};

// Takes the interpreter's lock, puts the thread's exception aside and stops the collector. Only for a thread that has a
// Python frame, and holds no lock of fpwatch's or of the driver's. False when a function is missing.
bool python_enter(struct python_visit *visit);
void python_leave(const struct python_visit *visit);

// Between those two. Each takes NULL, and gives NULL or a borrowed result.
// An entry of the object's own __dict__.
void *python_field(void *object, const char *name);
void *python_item(void *dictionary, const char *key);
const char *python_text(void *string);
// A global of a module that has been imported.
void *python_global(const char *module, const char *name);
// A new list of all the objects that the collector knows; NULL in a free-threaded build, where others may be half made.
void *python_all_objects(void);
