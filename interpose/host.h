// What the callbacks in cupti/ need from the library that they live in.
#pragma once
#include "event/wire.h"
#include "interpose/options.h"

#include <sys/uio.h>

// When the driver starts: starts the engine. False when the program is not to be watched, which has been reported.
bool start_watching(void);
extern const struct options *const watch_options;
// Whether this thread is inside fpwatch, whose own driver calls call back too.
extern _Thread_local bool is_own_call;

// Has this called when the process ends by _exit(), which may be in a signal handler.
void at_sudden_exit(void (*handler)(void));

// Fails where a wrong pointer would crash. It is a system call.
bool read_own_memory(uint64_t address, void *out, size_t size);

// One line on stderr, after "fpwatch: ".
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);

// Some of the run goes unchecked for this reason, which makes it incomplete.
__attribute__((format(printf, 1, 2))) void report_gap(const char *format, ...);

// False once the engine is lost, which has then been reported, and in a forked child. The calls below then fail.
bool link_is_up(void);
struct wire_shared *link_shared(void);
// Sends one message. Any thread may call it.
bool link_send(enum message_type type, const struct iovec *parts, size_t part_count);
// The message waits until another is sent, or many are waiting. It is lost if the program is killed first.
void link_send_later(enum message_type type, struct iovec body);
void link_flush(void);
// Sends a message that has an answer, and waits for the engine to catch up and give it. 0 without an engine.
uint32_t link_ask(enum message_type type, struct iovec body);
// The same for an answer that is a text, which the caller frees. NULL without an engine, or without memory.
char *link_ask_text(enum message_type type);
// For the thread whose event is held.
bool link_receive_request(struct wire_request *request);
void link_reply(struct wire_reply reply);

// The driver prints device printf on whichever thread waits for the GPU. What it prints on a thread that has called
// this is held back until tap_flush(), so that fpwatch's extra waits do not reorder the program's output.
void tap_this_thread(void);
void tap_flush(void);
// Starts a recording of what is held back.
void tap_start(void);
// Copies the recording. False when it is not known to be complete.
bool tap_recorded(void *out, size_t room, uint64_t *size);

// These fill in what they know of the calling thread, and leave the rest as it is.
void python_describe(struct wire_script *script);
void ranges_describe(char *text, size_t room);
void names_describe(struct wire_names *names);
// Begins to follow PyTorch, if it has been loaded by now.
void torch_attach(void);
// Before a launch is described. Learning names takes Python's lock, so that is for a thread that holds no other.
bool torch_has_names_to_learn(void);
void torch_learn_names(void);

// Adds the bounds of the tensors that a kernel is handed, if Python launches it outside any operator.
void torch_describe_tensors(struct wire_launch *launch, const uint8_t *parameters);
// Before PyTorch is followed: has this called for each tensor that the program makes and does not fill.
void torch_report_empty_with(void (*report)(struct byte_run storage));

// The block of PyTorch's pool that holds the address now; empty when there is none.
struct byte_run torch_block_at(uint64_t address);

// Whether the results of this thread's operator are to be measured in this step (see event/peaks.h).
bool torch_wants_peaks(void);
// After that, for a launch: has this called for each of the results, when the operator that made the launch returns.
void torch_measure_with(void (*measure)(const struct tensor *tensor, uint32_t site, uint64_t step));
// Of this thread's operator, below PEAK_SITES; or 0.
uint32_t torch_site(void);

// An operation's launch has been described, but may never be shown. So its results are kept back until one is.
void tensors_withhold(uint64_t operation);
void tensors_release(uint64_t operation);

// A kernel's node in a CUDA graph. The driver reuses handles, so the launch's size has to agree too.
struct graph_key {
    const void *node;
    uint64_t threads;
};

// Whether a launch that is being captured has names to keep; and keeps them.
bool names_are_capturable(void);
void names_capture(struct graph_key key);
// After that: keeps the blocks of PyTorch's pool that its arguments point into, since those are freed with the capture.
void captures_keep_blocks(const uint8_t *parameters, size_t size);
// What names_begin_node() takes; 0 for none.
uint64_t names_of_node(struct graph_key key);
// Between these, calls are described as the node was when it was captured. `run` numbers the launches of graphs.
void names_begin_node(uint64_t names, uint64_t run);
void names_end_node(void);
// Between them: the block that was kept for just this argument; empty when there is none.
struct byte_run captures_block_of(uint64_t argument);
