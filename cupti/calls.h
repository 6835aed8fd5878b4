// The driver calls that fpwatch follows. Each file that handles some of them has a table of them.
#pragma once
#include "cupti/driver.h"
#include "interpose/host.h"

#include <cupti.h>

// One call by the program, from its entry to its exit.
struct call {
    const struct handler *handler;
    const char *name; // as CUPTI has it: cuMemcpyAsync_ptsz
    const void *parameters;
    bool per_thread;  // stream 0 means this thread's own stream
    bool succeeded;   // known on exit
    CUresult result;  // likewise
    bool remembered;  // for the handler, from entry to exit
    CUresult failure; // of work that the handler did in the driver's place; the call returns it
    void (*then)(struct call *call);
};

enum {
    CALL_USES_GPU = 1,     // it must not run while another thread's launch is being checked
    CALL_PRINTS = 2,       // it waits for the GPU, and the driver prints device printf in it
    CALL_TAKES_MEMORY = 4, // it may take memory that the driver keeps for graphs
    CALL_AWAITS_STREAM = 8 // it returns when its stream has finished
};

struct handler {
    const char *name; // a glob, without _ptsz or _ptds, whose parameters are the same
    unsigned flags;
    void (*on_entry)(struct call *call);
    void (*on_exit)(struct call *call);
    size_t stream_offset; // of the stream among the parameters, plus one; 0 for the default stream
};

#define STREAM_OF(function) (offsetof(function##_params, hStream) + 1)

// Each ends with a row that has no name.
extern const struct handler code_handlers[], graph_handlers[], condition_handlers[], launch_handlers[],
    transfer_handlers[], wait_handlers[], texture_handlers[], order_handlers[], other_handlers[];
// Globs, ending with NULL, for calls that need no handler. A call of a later driver that is in no table, and that looks
// as if it queues work, takes one of the last handlers, which make the run incomplete.
extern const char *const harmless_calls[];
extern const struct handler unknown_handlers[];

// For what the call is about to do. Its stream is the call's own.
void transfers_report(const struct call *call, struct transfer transfer);
void transfers_report_copy(const struct call *call, const CUDA_MEMCPY3D *copy);
void transfers_report_wait(const struct call *call);
// Outside any call, for a new tensor of a framework's pool.
void transfers_report_empty(struct byte_run storage);

// Runs a handler at the entry or the exit of a call by the program.
void calls_follow(const struct call *template, const CUpti_CallbackData *data);
// Whether this thread is inside such a call.
bool calls_are_under_way(void);
// Between these, a handler's own driver calls are followed as if the program had made them.
struct call calls_stand_in_for_program(void);
void calls_resume(const struct call *outer);
// Has this run at the exit of the call that the thread is in.
void calls_then(void (*then)(struct call *call));
// Whether it is the launch of a graph, or is made for one of its nodes.
bool call_runs_graph(const struct call *call);
CUstream call_stream(const struct call *call);
// Naming is cheap. Describing also walks the stack, which is deep in a framework.
void call_name(const struct call *call, struct wire_call *description);
void call_describe(const struct call *call, struct wire_call *description);
