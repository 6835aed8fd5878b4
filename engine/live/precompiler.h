// Has the driver compile scouts into its cache on disk before the program needs them. That happens in a process of its
// own, which makes no context and so takes no memory on the GPU. Nothing waits for it, or depends on it.
#pragma once
#include <sys/types.h>

// Start from zero.
struct precompiler {
    pid_t process;
    int queue;
};

// Never waits. A text that finds no room in the queue is left to the program.
void precompiler_add(struct precompiler *precompiler, const char *ptx);
// The process ends with the texts that it has begun.
void precompiler_release(struct precompiler *precompiler);
