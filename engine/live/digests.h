// The engine's part under the option digests=: it numbers the sites, writes the file, and captures the launches that
// `fpwatch compare` has asked for.
#pragma once
#include "engine/compiled/compiled.h"
#include "engine/live/publisher.h"

struct digest_log;

// Makes the file. NULL when it cannot be made, which is then a gap.
struct digest_log *digest_log_open(struct publisher *publisher, struct wire_shared *shared);
// These do nothing for NULL. The first returns the site's number, or 0.
uint32_t digest_log_site(struct digest_log *log, struct compiled *compiled, const struct wire_launch *message,
                         const struct launch *launch);
void digest_log_capture(struct digest_log *log, const struct wire_launch *message, const struct launch *launch);
void digest_log_take(struct digest_log *log, enum message_type type, const void *body);
void digest_log_unload(struct digest_log *log, uint64_t module_id);
void digest_log_close(struct digest_log *log);
