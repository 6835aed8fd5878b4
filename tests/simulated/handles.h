// The driver's handles. None is ever reused, so a stale or made-up one is refused instead of followed.
#pragma once

enum handle_kind {
    HANDLE_MODULE = 1,
    HANDLE_LIBRARY,
    HANDLE_FUNCTION,
    HANDLE_KERNEL,
    HANDLE_LINK,
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_GRAPH,
    HANDLE_NODE,
    HANDLE_EXECUTABLE,
    HANDLE_GREEN_CONTEXT
};

// The object stays the caller's.
void *handle_create(enum handle_kind kind, void *object);
// NULL unless the handle is a live one of this kind.
void *handle_object(const void *handle, enum handle_kind kind);
void handle_destroy(const void *handle);
