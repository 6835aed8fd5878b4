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
// Sends a message that has an answer, and waits for the engine to catch up and give it. 0 without an engine.
uint32_t link_ask(enum message_type type, struct iovec body);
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
