// Allocation for the engine. Running out of memory ends the engine with one line; the watched program carries on.
// The preloaded half never uses this file.
#pragma once
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

// Replaces that line. The function must not allocate.
void on_lack_of_memory(void (*speak)(void));

// For an allocation that libc makes.
_Noreturn void lack_memory(void);

// Zeroed, and never NULL. Release with free().
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);
// The same, on a cache line boundary.
__attribute__((returns_nonnull)) void *allocate_aligned(size_t size);
// Not zeroed, on a cache line boundary, and in huge pages where it is large enough. Those save nearly all page faults.
__attribute__((returns_nonnull)) void *allocate_huge(size_t size);
__attribute__((returns_nonnull)) void *reallocate(void *old, size_t count, size_t size);

// Memory that is released all at once. A zeroed struct is an empty arena.
struct arena {
    struct arena_chunk *chunks;
};

// Zeroed, 16-byte aligned, never NULL.
__attribute__((returns_nonnull)) void *arena_allocate(struct arena *arena, size_t count, size_t size);
// The copy is followed by a NUL, so it serves for text too.
__attribute__((returns_nonnull)) void *arena_copy(struct arena *arena, const void *bytes, size_t size);
// NULL stays NULL.
char *arena_text(struct arena *arena, const char *text);
__attribute__((format(printf, 2, 3))) char *arena_format(struct arena *arena, const char *format, ...);
__attribute__((format(printf, 2, 0))) char *arena_vformat(struct arena *arena, const char *format, va_list arguments);
void arena_release(struct arena *arena);

// A growing array. A zeroed one is empty; release it with free(list.items).
#define LIST(type) \
    struct { \
        type *items; \
        size_t count, capacity; \
    }

// Appends one item. Pointers into the list do not survive this.
#define LIST_ADD(list, ...) \
    do { \
        if ((list).count == (list).capacity) { \
            (list).capacity = (list).capacity * 2 + 8; \
            (list).items = reallocate((list).items, (list).capacity, sizeof(__typeof__(*(list).items))); \
        } \
        (list).items[(list).count] = (__VA_ARGS__); \
        (list).count++; \
    } while (0)

#define LIST_EACH(item, list) \
    for (__typeof__((list).items + 0) item = (list).items; (item) && (item) < (list).items + (list).count; (item)++)
