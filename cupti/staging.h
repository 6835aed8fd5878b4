// Uploads from pinned memory read it when their turn comes, and not when they are queued.
#pragma once
#include "cupti/order.h"

// For an upload that does not wait. Whether an earlier one, which the host has not waited for, saw other bytes there.
bool staging_is_refilled(const struct transfer *upload, const struct order *order);
// For a download that may still be running when an upload from there is queued.
void staging_note_download(const struct transfer *download, const struct order *order);
// Something else writes pinned memory in a stream's order, so no change tells of the host.
void staging_give_up(void);
// The memory is gone.
void staging_forget(uint64_t start, uint64_t size);
