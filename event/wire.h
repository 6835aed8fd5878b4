// What the preloaded half and the engine say to each other. Both come from one build, so structs travel as they are.
//
// Events go to the engine in order, on one socket. When an event is `held`, its thread then answers requests on a
// second socket until REQUEST_RELEASE. Only one event is held at a time. Bulk data goes through shared memory.
#pragma once
#include "event/digest.h"
#include "event/mailbox.h"
#include "event/patterns.h"
#include "event/problem.h"
#include "event/snapshot.h"

#include <stdatomic.h>

// The descriptors that the engine starts with.
enum { WIRE_EVENTS_FD = 3, WIRE_REQUESTS_FD, WIRE_SHARED_FD, WIRE_FD_END };

enum {
    WIRE_VERSION = 11, // the engine sends this byte on the events socket when it is ready, and then whether to watch
    WIRE_FRAMES = 48,
    WIRE_PATH_MAX = 512,
    WIRE_OPERATOR_BYTES = 96,
    WIRE_MODULE_BYTES = 256,
    WIRE_TENSORS = 8,
    WIRE_DEVICES = 256,
    WIRE_SHAPES = 1 << 14,
    WIRE_SCOUTS = 1 << 12,
    WIRE_PICTURES = 1 << 16,
    WIRE_WINDOW_BYTES = 8 << 20,
    WIRE_ALLOCATIONS = 4096,
    WIRE_PARAMETERS_MAX = 32 << 10,
    WIRE_NAME_MAX = 64 << 10
};

enum message_type {
    MESSAGE_DEVICE,   // struct wire_device
    MESSAGE_IMAGE,    // a module id, then the next of that module's images
    MESSAGE_UNLOAD,   // a module id
    MESSAGE_LAUNCH,   // struct wire_launch, then the parameters, then the kernel's name
    MESSAGE_TRANSFER, // struct wire_transfer
    MESSAGE_TENSOR,   // struct tensor
    MESSAGE_GRAPH,    // struct wire_graph
    MESSAGE_FUSION,   // struct wire_graph, for a kernel of XLA: its module's title, its own, and its stacks
    MESSAGE_REFUSAL,  // struct wire_refusal, then the kernel's name
    MESSAGE_SITE,     // as a launch, with an enum deed for its ordinal -> a uint32_t: its number, or 0
    MESSAGE_WANTED,   // as a launch that is held, with its site for its slot and its turn for its ordinal
    MESSAGE_WORK,     // struct wire_work
    MESSAGE_OUTPUT,   // struct wire_output
    MESSAGE_FRESH,    // the address of an allocation that is new
    MESSAGE_CHECK,    // -> a uint32_t: the errors and warnings so far
    MESSAGE_REPORT,   // -> a uint32_t, and so many bytes of report.json as it stands
    MESSAGE_SETTERS,  // struct wire_module -> a uint32_t: 1 when its code is known not to set a graph's conditions
    MESSAGE_GAP,      // a text: why some of the run goes unchecked
    MESSAGE_FINISH,   // the program is exiting, and waits for the reports -> a byte: whether exitcode= applies
    MESSAGE_NONE
};

#define DESCRIPTORS_CLOSED "the program closed fpwatch's descriptors"

struct wire_header {
    uint64_t type, size;
};

struct wire_device {
    uint32_t ordinal, architecture;
    char name[128], uuid[48], driver_version[64];
};

struct wire_module {
    uint64_t id, architecture;
};

// The user's innermost line of Python; 0 when there is none.
struct wire_script {
    char file[WIRE_PATH_MAX];
    uint64_t line;
};

// See struct names.
struct wire_names {
    char op[WIRE_OPERATOR_BYTES], module[WIRE_MODULE_BYTES];
    struct wire_script origin, package;
    bool has_step;
    uint64_t step, operation, peaks;
    bool in_layer; // the module is part of a model, and not a whole one
    uint64_t graph,
        forward_graph;   // of torch.compile: the one that is running, and the one that it differentiates; or 0
    uint64_t fusion;     // of XLA; or 0
    uint32_t graph_line; // in its generated file
};

// Three texts follow, each with its NUL: the generated file, the graph of ATen nodes, and the traced graph. For each
// node, the last has a line with a tab, its name, a tab and the way to its module; and then its traceback.
struct wire_graph {
    uint64_t id;
};

struct wire_call {
    char name[48];   // the driver's
    char range[160]; // the NVTX ranges that it was made in
    struct wire_script script;
    struct wire_names names;
    uint64_t frame_count;
    void *frames[WIRE_FRAMES]; // return addresses, innermost first
};

// Launches with equal shapes are alike to the engine.
struct wire_shape {
    uint64_t name_hash, module; // module is 0 when the code is unknown
    uint64_t context;           // its id: each context needs its own scouts
    uint32_t grid[3], block[3], dynamic_shared_size, device;
    uint32_t obstacle;               // enum problem
    uint8_t cooperative, cluster[3]; // zeros unless the launch asks for a cluster size
};

static inline uint64_t shape_threads(const struct wire_shape *shape)
{
    return (uint64_t)shape->grid[0] * shape->grid[1] * shape->grid[2] * shape->block[0] * shape->block[1] *
           shape->block[2];
}

enum watch {
    WATCH_NONE,
    WATCH_SCOUTED,
    WATCH_MUTED, // its scout raised flags that are muted, and not known to be harmless
    WATCH_SCANNED,
    WATCH_SCANNED_IN_PART,
    WATCH_COUNT
};

// In launches of a kernel.
struct rest {
    uint64_t until, pause; // the latest that something is muted for, or was raised in; and how long that was
};

// All the flags of a launch, with their places, that the engine has looked into.
struct wire_picture {
    uint64_t digest;
    struct rest rest;
    bool harmless;
};

struct wire_screening {
    uint32_t scout; // 1 + an index into `muted`; 0 when the kernel has none
    enum watch watch;
    bool stopped;     // its scout stopped, rather than go where the kernel might not
    bool stale;       // its scout ran to the end, but may have missed a store that the kernel reads back
    uint64_t picture; // a digest of the ledger; 0 when that holds nothing for the engine
    struct scout_ledger ledger;
};

// After a scanned launch has run, it is sent again with this if there is something to say.
struct wire_sighting {
    bool sent, finished;
    bool inherited[SCAN_CLASSES]; // its inputs may have held this class
    uint64_t places[SCAN_PATTERN_COUNT];
};

struct wire_scout {
    uint32_t shared_size;
    bool may_stop, ends_alone;
    uint32_t patterns;          // when it is the scan, and not a scout
    struct argument_set inputs; // likewise; see struct scan_needs
    uint64_t symbols[SCOUT_SYMBOLS];
    struct hindsight hindsight;
    char text[]; // empty for a kernel with nothing to test
};

struct wire_launch {
    struct wire_shape shape;
    struct wire_call call;
    uint64_t ordinal;
    uint64_t skipped[WATCH_COUNT]; // launches skipped in this slot since its last message
    struct time_sample timed;      // in the same span
    struct wire_screening screening;
    struct wire_sighting sighting;
    struct order order;
    struct byte_run tensors[WIRE_TENSORS];
    uint32_t tensor_count;
    bool after_skips;
    bool has_run; // and its scout was read afterwards
    uint32_t slot, parameters_size;
    bool held;
};

struct wire_transfer {
    struct transfer transfer; // without its event and call
    struct order order;
    bool held, is_refilled;
    struct wire_call call; // the message may end after its name
};

enum refusal_news { REFUSAL_MADE, REFUSAL_PASSED, REFUSAL_ASKED };

struct wire_refusal {
    uint32_t news, thread;
    char reason[160];
    struct wire_call call;
};

enum request_type {
    REQUEST_BEGIN,   // -> problem
    REQUEST_FETCH,   // `size` pages at `address` -> `size` pages in the window, `value` allocations
                     // With no pages, only the allocation at the address.
    REQUEST_SYMBOL,  // a name in the window -> `value`
    REQUEST_SCOUT,   // loads and runs the struct wire_scout in the window -> there, a struct wire_screening,
                     // and in `value` the nanoseconds that loading took
    REQUEST_AFAR,    // loads the scan in the window, and watches the kernel from afar -> an enum watch in `value`
    REQUEST_RUN,     // -> problem, `size` printed bytes in the window, and in `value` whether those are known
    REQUEST_RELEASE, // has no reply
    REQUEST_HALT     // the same, and the thread then raises SIGTRAP
};

struct wire_request {
    uint64_t type, address, size;
};

struct wire_reply {
    uint64_t problem, value, size;
};

struct wire_shared {
    // The engine is idle when it has handled as many launches as were sent. Until then the rest may be out of date.
    _Atomic uint64_t launches_handled;
    _Atomic bool following, wants_launches; // it has to see every download; and every launch too
    _Atomic bool backstop, backstop_waits;  // it would search downloads after an unchecked launch; and waits too
    _Atomic uint32_t unread_scans;          // of launches that are watched from afar, or deferred
    struct {
        _Atomic uint64_t skippable, skipped[WATCH_COUNT];
        _Atomic uint64_t timed, nanoseconds; // a struct time_sample
        _Atomic bool stands_in;              // only launches that a scout has screened may be skipped
        _Atomic bool needs_foresight;        // see struct subject
        _Atomic bool ends_alone;             // see kernel_ends_alone()
    } slots[WIRE_SHAPES];
    uint32_t muted[WIRE_SCOUTS][SCOUT_WORDS];
    struct wire_picture pictures[WIRE_PICTURES]; // by digest
    struct digest_board board;
    struct allocation allocations[WIRE_ALLOCATIONS];
    _Alignas(PAGE_BYTES) uint8_t window[WIRE_WINDOW_BYTES];
};
