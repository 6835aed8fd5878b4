// Arrays, which are device memory with their elements row after row, and the objects that read them.
#pragma once
#include <stdint.h>

// The page of an address of event/texture.h that describes an object; NULL when there is no such object.
const uint8_t *texture_page(uint64_t page);
