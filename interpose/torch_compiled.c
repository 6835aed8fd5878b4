#include "interpose/torch_compiled.h"
#include "interpose/host.h"
#include "interpose/python_api.h"
#include "interpose/python_notes.h"
#include "interpose/torch_storage.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NODES_MAX = 1 << 20 };

static struct notes graphs = NOTES_START, tracers = NOTES_START;
static _Thread_local void *traced; // an fx.Graph that nothing has been compiled from yet

void compiled_note_tracing(void *output)
{
    struct python_visit visit;
    if (notes_find(&tracers, output).number || !python_enter(&visit))
        return;
    notes_put(&tracers, output, (struct note){.number = 1});
    void *list = python_field(output, "tracers"), *earlier = traced;
    traced = list && py.PyList_Size(list) > 0 ? python_field(py.PyList_GetItem(list, 0), "graph") : NULL;
    py.Py_IncRef(traced);
    py.Py_DecRef(earlier);
    python_leave(&visit);
}

uint64_t compiled_id(const void *graph)
{
    return notes_find(&graphs, graph).number;
}

static const char *or_nothing(const char *text)
{
    return text ? text : "";
}

// A node's fields are members of a C type, so getting them runs no Python.
static void *member(void *node, const char *name)
{
    void *value = node ? py.PyObject_GetAttrString(node, name) : NULL;
    py.PyErr_Clear();
    py.Py_DecRef(value);
    return value;
}

static void write_node(void *node, FILE *out)
{
    void *meta = member(node, "meta"), *modules = python_item(meta, "nn_module_stack"), *key, *value, *way = NULL;
    for (ssize_t position = 0; modules && py.PyDict_Next(modules, &position, &key, &value);)
        way = py.PyTuple_GetItem(value, 0);
    py.PyErr_Clear();
    fprintf(out, "\t%s\t%s\n%s\n", or_nothing(python_text(member(node, "name"))), or_nothing(python_text(way)),
            or_nothing(python_text(python_item(meta, "stack_trace"))));
}

// A backward graph may be compiled, and run, while another function's trace is waiting.
static void write_traced(const char *generated, FILE *out)
{
    if (!traced || memmem(generated, strcspn(generated, "\n"), "_backward", strlen("_backward")))
        return;
    void *root = python_field(traced, "_root"), *node = member(root, "_next");
    for (unsigned count = 0; node && node != root && count < NODES_MAX; count++, node = member(node, "_next"))
        if (strcmp(or_nothing(python_text(member(node, "op"))), "placeholder") != 0)
            write_node(node, out);
    py.Py_DecRef(traced);
    traced = NULL;
}

uint64_t compiled_send(void *graph)
{
    static _Atomic uint64_t ids;
    struct python_visit visit;
    char *texts = NULL;
    size_t size = 0;
    storage_doubt(); // generated code makes its buffers without an operator
    if (!python_enter(&visit))
        return 0;
    struct wire_graph message = {++ids};
    const char *generated = or_nothing(python_text(python_field(graph, "source_code")));
    FILE *out = open_memstream(&texts, &size);
    if (out) {
        fprintf(out, "%s%c%s%c", generated, '\0',
                or_nothing(python_text(python_field(graph, "inductor_post_grad_graph_str"))), '\0');
        write_traced(generated, out);
    }
    notes_put(&graphs, graph, (struct note){.number = message.id});
    python_leave(&visit);
    if (out && fclose(out) == 0)
        link_send(MESSAGE_GRAPH, (struct iovec[]){{&message, sizeof message}, {texts, size + 1}}, 2);
    free(texts);
    return message.id;
}
