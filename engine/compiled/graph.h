// The parts of this folder. A graph is one of torch.compile. All of it lives in the arena that it was read into, but
// for its tables.
#pragma once
#include "base/patterns.h"
#include "base/table.h"
#include "event/event.h"

enum { TERM_OPERANDS = 3 };

// Where the user wrote something. Each part is NULL when unknown.
struct written {
    const char *module; // from the traced function's own module, for which it is empty
    bool from_self;     // and that is the module that was being called
    struct source_line line, package;
    const char *code; // the text of the innermost line
};

// A node of the ATen graph, or a statement of a Triton kernel.
struct term {
    const char *name, *op; // `op` is NULL for an input
    bool is_constant;
    double constant;
    struct term *operands[TERM_OPERANDS];
    const char *code; // of a node: the text of the user's line
    size_t run;       // of a node: counts the changes of that text
};

struct graph {
    char **lines; // of the generated file, from 0
    size_t line_count;
    struct term **nodes;
    size_t node_count, run_count;
    struct table nodes_by_name;
    struct written *traced; // in order
    size_t traced_count;
    struct table traced_by_name;
    struct table kernels;       // see generated.c
    const struct written *runs; // see backward.c
};

// What is known of one launching line, for one layer that runs it.
struct named_call {
    struct names names; // of the whole kernel
    struct fused_line *fused;
    size_t fused_count;
    struct output {
        size_t parameter;
        struct tensor tensor;
    } * outputs;
    size_t output_count;
};

// texts.c
char **split_lines(struct arena *arena, const char *text, size_t *count);
// The text between the first `before` and the next `after`; NULL when either is missing.
char *text_between(struct arena *arena, const char *text, const char *before, const char *after);
// Splits "a, f(b, c), d) ..." at its own commas, up to its closing bracket or its end.
char **split_list(struct arena *arena, const char *text, size_t *count);
// The name at the start of a text, which may be empty.
char *leading_name(struct arena *arena, const char *text);
// A number, or the term of that name; or else a new input.
struct term *term_for(struct arena *arena, struct table *terms, const char *text);

// graph.c
void graph_read(struct graph *graph, struct arena *arena, const char *generated, const char *nodes, const char *traced);
// Takes in a frame of a stack, which is given from the outermost on.
void written_inside(struct written *written, struct source_line source);
// What two places have in common.
struct written written_in_both(struct arena *arena, struct written first, struct written second);
void graph_release(struct graph *graph);

// fusion.c
struct named_call fusion_read(struct arena *arena, const char *module, const char *thunk, const char *locations);

// backward.c
// Where the forward operation was written that a node of the backward graph belongs to.
struct written written_for_gradient(struct arena *arena, struct graph *forward, const struct graph *backward,
                                    const struct term *node);

// statements.c
// The nodes that a statement fits best.
struct match {
    size_t line;
    const struct term **nodes;
    size_t count;
};

struct generated_kernel;
struct match *match_statements(struct arena *arena, const struct generated_kernel *kernel, char **lines,
                               size_t line_count, struct term **nodes, size_t node_count, size_t *match_count);

// generated.c
struct generated_kernel {
    char **sources; // the traced nodes of its first call
    size_t source_count;
    struct table source_of; // by node: 1 + an index into those
    struct match *matches;
    size_t match_count;
    const char *signature;          // the line that has its parameters' types
    char **parameters, **arguments; // the second of its first call
    size_t parameter_count, argument_count;
};

// A line of the generated file that launches something.
struct generated_call {
    const struct generated_kernel *kernel; // NULL for a library's
    char **sources, **arguments;
    size_t source_count, argument_count;
};

struct generated_call generated_call_at(struct arena *arena, struct graph *graph, size_t line);
bool generated_type(const struct generated_kernel *kernel, const char *parameter, struct tensor *tensor);
// Of a buffer as it is at this line. False for sizes that are symbols.
bool generated_layout(const struct graph *graph, size_t line, const char *name, struct tensor *tensor);
void generated_release(struct graph *graph);
