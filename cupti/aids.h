// Small kernels of fpwatch's own, with which a graph's nodes run outside it, and a tensor is measured.
#pragma once
#include "cupti/mailboxes.h"
#include "event/peaks.h"

struct aids {
    struct post_office *office;
    CUdevice device;
    CUfunction box;                                // takes a struct box_orders
    CUfunction load_conditions, commit_conditions; // take a struct condition_orders
    CUfunction peak;                               // takes a struct peak_orders
    CUfunction sieve;                              // takes a struct sieve_orders
    CUdeviceptr peaks;                             // PEAK_SITES of struct peak_history
    CUdeviceptr ferry;                             // FERRY_BYTES of ordinary device memory
};

enum { FERRY_BYTES = 1 << 20 };
enum aid { AID_BOX, AID_CONDITIONS, AID_PEAKS, AID_SIEVE, AID_COUNT }; // conditions come with the box

// Those of the current context. They can be loaded only while the GPU is idle, so the first call waits for that, inside
// a call that uses the GPU. NULL when the deadline comes first, or the driver does not load them.
const struct aids *aids_get(CUcontext context, enum aid aid);

// Copies or fills a box of `count` elements.
struct box_orders {
    uint64_t to, from; // `from` is 0 for a fill
    uint64_t width, height, count;
    uint64_t to_pitch, to_slice, from_pitch, from_slice;
    uint32_t value, element_size;
};

struct box_orders box_of_copy(const CUDA_MEMCPY3D *copy);
struct box_orders box_of_fill(const CUDA_MEMSET_NODE_PARAMS *fill);
// As a graph's node. `arguments` holds the address of the orders.
CUDA_KERNEL_NODE_PARAMS box_node(const struct aids *aids, void **arguments);
CUresult box_launch(const struct aids *aids, struct box_orders orders, CUstream stream);

// A conditional's value lives in its executable graph, and nothing reads it but the node. So it is carried from one
// private graph to the next in `values`, one word for each handle. Loading sets handles 1 to `count` from there, keeps
// a copy at `before`, and presets `after`, which the graph's own nodes then write. Committing stores what has changed.
struct condition_orders {
    uint64_t values, before, after;
    uint64_t switches, saved; // a bit for each handle: `after` is preset to all ones, not to 0; it is committed
    uint32_t count;
    uint32_t mirrored; // the handle whose value one more handle gets; or 0
};

enum peak_format { PEAK_F16, PEAK_BF16, PEAK_F32, PEAK_FORMATS };

// Raises a cell of a struct peak_history to the tag with the largest finite magnitude among `count` elements.
struct peak_orders {
    uint64_t address, count, cell, tag;
    uint32_t format;
};
