// Keeps the GPU still while a launch is checked: other threads' calls wait, and earlier work is waited for.
// Every wait ends at the deadline, since a kernel may be waiting for the very thread that waits for it.
#pragma once
#include "cupti/driver.h"

// For a wait that polls. Pausing returns false, at once, when the deadline has come.
uint64_t deadline_from_now(void);
bool pause_until(uint64_t deadline);

// Brackets a call that uses the GPU. Leaving also gives back the turn, and does nothing when the thread is not inside.
void turn_enter(void);
// Returns whether it was.
bool turn_leave(void);

// Inside such a call, makes this the only thread that may use the GPU. False when another's turn outlasted the wait.
bool turn_take(void);
// The call itself carries on.
void turn_give_back(void);
// Other threads wait for as long as the engine works, but only until the deadline while this thread is in the driver.
void turn_limit(bool limited);

// For the thread whose turn it is: waits for other threads' calls and for all work in the context.
enum problem turn_wait_before(CUcontext context);
enum problem turn_wait_after(CUcontext context);

// While any stream is being captured, waiting for the GPU would break the capture.
bool streams_are_capturing(void);
bool stream_is_capturing(CUstream stream);
void turn_count_captures(int change);
// Until the deadline.
void turn_outwait_waiters(void);

// The driver hands the memory of a graph that is not running to other graphs and allocations, and does not know when
// its nodes run outside it. So that thread claims the graphs' memory, and calls that may take some wait outside their
// turn until it is let go. That needs no deadline, since each of the claimant's waits has one.
void turn_begin_taking_memory(void);
void turn_end_taking_memory(void);
// Inside such a call. False when other threads' calls outlast the deadline.
bool turn_claim_memory(void);
void turn_end_claim(void);
bool turn_has_claim(void);

// Inside a call that uses the GPU, for driver calls that may wait for it with no deadline: takes the turn, and waits
// until the context is idle. After a true, the turn has to be given back.
bool turn_take_idle(CUcontext context);
