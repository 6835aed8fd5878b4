// The order of the program's work, as its own calls set it: a vector clock for each stream, each event and the host.
// fpwatch's waits are no part of it. Where it errs, it takes work to be ordered, which can only lose a finding.
#pragma once
#include "cupti/calls.h"

// For work that the program is about to queue.
struct order order_enqueue(CUstream stream);
// For memory that a framework's pool hands out now, which is no work on a stream.
struct order order_for_pool(void);
// The host has waited for what is queued on one stream; or on all.
void order_await(CUstream stream);
void order_await_all(void);
// Whether the host has waited for work that had this order.
bool order_is_done(const struct order *order);
// Between these, this thread's work counts as queued on the stream. It is a graph's.
void order_begin_graph(CUstream stream);
void order_end_graph(void);

// Memory may have been written with no event to show it; and for the second, may be at any time from now on.
void order_note_unseen(void);
void order_note_outsider(void);
// The program can order its streams in a way that shows in no call.
void order_lose(void);

void order_record(CUevent event, CUstream stream);
// With no stream, it is the host that has waited.
void order_follow(CUevent event, const CUstream *stream);
void order_forget_event(CUevent event);
void order_forget_stream(CUstream stream);
