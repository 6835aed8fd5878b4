// Serves the addresses of event/texture.h, while a launch is held and its context is current.
#pragma once
#include "event/event.h"
#include "event/texture.h"

static inline bool is_texture_address(uint64_t address)
{
    return is_description_address(address) || address >> REGION_SHIFT == REGION_ARRAYS;
}

// Call it for each event. An array is only reached through an object that the event has used, since any other may be
// gone.
void textures_begin(void);
// All zero for a handle that the driver does not know, and for a kind of texture that replay does not.
struct allocation textures_find(uint64_t address);
// From within what textures_find() has just given.
bool textures_read(void *to, uint64_t from, size_t size);
