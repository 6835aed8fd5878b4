// The containers that device code comes in. Each function appends to its list, and returns NULL or why it refuses.
#pragma once
#include "kernel/image/image.h"

typedef LIST(code_list) code_groups;
typedef LIST(const char *) name_list;

// Copies PTX text and reads its target.
struct code ptx_code(struct arena *arena, const char *text, size_t size);

bool is_fatbin(const void *bytes, size_t size);
// Reads fatbins that lie end to end. Each gives one group: the code that a GPU of this architecture would use.
const char *fatbin_find_code(struct arena *arena, const uint8_t *bytes, size_t size, unsigned architecture,
                             code_groups *groups);

bool is_elf(const void *bytes, size_t size);
bool is_cubin(const void *bytes, size_t size);
// The cubin itself, then the PTX units that it kept for debuggers.
const char *cubin_find_code(struct arena *arena, const void *bytes, size_t size, code_list *found);
const char *cubin_kernel_names(struct arena *arena, const struct code *cubin, name_list *names);
// A host program, library or object: one group for each set of units that are loaded together.
const char *host_binary_find_code(struct arena *arena, const void *bytes, size_t size, unsigned architecture,
                                  code_groups *groups);

// Any of these files, or PTX text.
const char *image_find_groups(struct arena *arena, const void *image, size_t size, unsigned architecture,
                              code_groups *groups);
// Appends linked units, keeping a cubin's copy of the PTX only while there is no other.
void code_merge(code_list *into, const code_list *more);
void code_groups_release(code_groups *groups);
