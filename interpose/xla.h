// XLA says through NVTX what each of its kernels was made from, once a tool has given it a domain.
#pragma once
#include "event/wire.h"

// The ranges of a module and of one of its instructions. Both last; each is NULL when unknown.
struct xla_place {
    struct xla_title *module, *thunk;
};

// For the calls in XLA's domain. A title is NULL when there is no room, or the text is not one.
struct xla_title *xla_register(const char *text);
void xla_push(struct xla_title *title);
void xla_pop(void);

struct xla_place xla_place_now(void);
// What `fusion` in struct wire_names holds. The engine is told of each place once.
uint64_t xla_fusion_at(struct xla_place place);
