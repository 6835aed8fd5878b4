#include "interpose/python_api.h"
#include "interpose/python_frames.h"

#include <dlfcn.h>
#include <pthread.h>

struct python_api py;
static bool complete = true;

static void find_functions(void)
{
#define X(result, name, parameters) complete &= (py.name = (__typeof__(py.name))dlsym(RTLD_DEFAULT, #name)) != NULL;
    PYTHON_FUNCTIONS(X)
#undef X
}

bool python_enter(struct python_visit *visit)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_functions);
    if (!complete)
        return false;
    visit->lock = py.PyGILState_Ensure();
    py.PyErr_Fetch(&visit->error[0], &visit->error[1], &visit->error[2]);
    // A free-threaded build collects only between bytecodes, and its other threads would see the switch.
    visit->collected = !python_is_free_threaded() && py.PyGC_Disable();
    return true;
}

void python_leave(const struct python_visit *visit)
{
    if (visit->collected)
        py.PyGC_Enable();
    py.PyErr_Restore(visit->error[0], visit->error[1], visit->error[2]);
    py.PyGILState_Release(visit->lock);
}

static void *cleared(const void *result)
{
    if (!result)
        py.PyErr_Clear();
    return (void *)result;
}

void *python_item(void *dictionary, const char *key)
{
    return dictionary ? py.PyDict_GetItemString(dictionary, key) : NULL;
}

void *python_field(void *object, const char *name)
{
    void *fields = object ? cleared(py.PyObject_GenericGetDict(object, NULL)) : NULL,
         *value = python_item(fields, name);
    py.Py_DecRef(fields);
    return value;
}

const char *python_text(void *string)
{
    return string ? cleared(py.PyUnicode_AsUTF8(string)) : NULL;
}

void *python_global(const char *module, const char *name)
{
    return python_field(python_item(py.PySys_GetObject("modules"), module), name);
}

void *python_all_objects(void)
{
    void *function = python_is_free_threaded() ? NULL : python_global("gc", "get_objects");
    return function ? cleared(py.PyObject_CallNoArgs(function)) : NULL;
}
