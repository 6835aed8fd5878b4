#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CHUNK_SIZE = 1 << 16, ARENA_ALIGNMENT = 16, CACHE_LINE = 64 };

struct arena_chunk {
    struct arena_chunk *next;
    size_t used, size;
    _Alignas(ARENA_ALIGNMENT) unsigned char bytes[];
};

static void say_lack_of_memory(void)
{
    fputs("fpwatch: there is not enough memory to go on\n", stderr);
}

static void (*last_words)(void) = say_lack_of_memory;

void on_lack_of_memory(void (*speak)(void))
{
    last_words = speak;
}

void lack_memory(void)
{
    last_words();
    _exit(2);
}

static void *or_exit(void *memory)
{
    if (!memory)
        lack_memory();
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return or_exit(calloc(MAX(count, 1), MAX(size, 1)));
}

void *allocate_aligned(size_t size)
{
    size = (size / CACHE_LINE + 1) * CACHE_LINE;
    return memset(or_exit(aligned_alloc(CACHE_LINE, size)), 0, size);
}

void *allocate_huge(size_t size)
{
    const size_t huge_page = 2 << 20;
    size_t alignment = size >= huge_page ? huge_page : CACHE_LINE;
    void *bytes = or_exit(aligned_alloc(alignment, (MAX(size, 1) + alignment - 1) & -alignment));
    if (alignment == huge_page)
        madvise(bytes, size, MADV_HUGEPAGE);
    return bytes;
}

void *reallocate(void *old, size_t count, size_t size)
{
    return or_exit(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

void *arena_allocate(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return or_exit(NULL);
    bytes = (bytes + ARENA_ALIGNMENT - 1) / ARENA_ALIGNMENT * ARENA_ALIGNMENT;
    struct arena_chunk *chunk = arena->chunks;
    if (!chunk || chunk->size - chunk->used < bytes) {
        size_t room = MAX(bytes, CHUNK_SIZE);
        chunk = allocate(1, sizeof *chunk + room);
        chunk->size = room;
        chunk->next = arena->chunks;
        arena->chunks = chunk;
    }
    chunk->used += bytes;
    return chunk->bytes + chunk->used - bytes;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_allocate(arena, size + 1, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_text(struct arena *arena, const char *text)
{
    return text ? arena_copy(arena, text, strlen(text)) : NULL;
}

char *arena_vformat(struct arena *arena, const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        return or_exit(NULL);
    char *copy = arena_text(arena, text);
    free(text);
    return copy;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}

void arena_release(struct arena *arena)
{
    while (arena->chunks) {
        struct arena_chunk *next = arena->chunks->next;
        free(arena->chunks);
        arena->chunks = next;
    }
}
