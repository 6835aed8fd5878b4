// NVIDIA does not document the layout. The offsets are those of the files that nvcc 12 and 13 write.
#include "kernel/image/containers.h"

#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

static const uint32_t FATBIN_MAGIC = 0xba55ed50;

enum { ENTRY_PTX = 1, ENTRY_CUBIN = 2, ENTRY_IR = 8 };
enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, FLAG_THIS_ARCHITECTURE_ONLY = 0x100000 };
enum { ENTRY_SIZE_MAX = 512 << 20 };

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

struct entry_header {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t padded_size;
    uint32_t compressed_size, unused_20, unused_24, architecture;
    uint64_t unused_32, flags, unused_48, plain_size;
};

struct entry {
    struct entry_header header;
    const uint8_t *payload;
};

typedef LIST(struct entry) entry_list;

bool is_fatbin(const void *bytes, size_t size)
{
    return size >= sizeof FATBIN_MAGIC && memcmp(bytes, &FATBIN_MAGIC, sizeof FATBIN_MAGIC) == 0;
}

static const char *list_entries(const uint8_t *bytes, size_t size, entry_list *entries)
{
    while (size) {
        struct entry entry;
        if (size < sizeof entry.header)
            return "the fatbin is damaged: an entry's header is cut short";
        memcpy(&entry.header, bytes, sizeof entry.header);
        size_t header_size = entry.header.header_size;
        if (header_size < sizeof entry.header || header_size > size || entry.header.padded_size > size - header_size)
            return "the fatbin is damaged: an entry runs past its end";
        entry.payload = bytes + header_size;
        LIST_ADD(*entries, entry);
        bytes += header_size + entry.header.padded_size;
        size -= header_size + entry.header.padded_size;
    }
    return NULL;
}

static const char *unpack(struct arena *arena, const struct entry *entry, const char **bytes, size_t *size)
{
    const struct entry_header *header = &entry->header;
    *bytes = (const char *)entry->payload;
    *size = header->padded_size;
    if (!(header->flags & (FLAG_LZ4 | FLAG_ZSTD)))
        return NULL;
    if (header->compressed_size > header->padded_size)
        return "the fatbin is damaged: an entry's compressed size is larger than the entry";
    if (header->plain_size > ENTRY_SIZE_MAX || header->compressed_size > ENTRY_SIZE_MAX)
        return "the fatbin has an entry of more than 512 MiB";
    char *plain = arena_allocate(arena, header->plain_size + 1, 1);
    if (header->flags & FLAG_ZSTD)
        *size = ZSTD_decompress(plain, header->plain_size, *bytes, header->compressed_size);
    else
        *size = (size_t)LZ4_decompress_safe(*bytes, plain, (int)header->compressed_size, (int)header->plain_size);
    *bytes = plain;
    return *size == header->plain_size ? NULL : "the fatbin is damaged: an entry does not decompress";
}

// How well an entry suits the GPU; 0 when it cannot run there. CUDA Programming Guide, "Binary Compatibility": a cubin
// runs on later GPUs of its own major version, and PTX on all later ones.
static uint64_t rank(const struct entry_header *header, unsigned kind, unsigned architecture)
{
    bool specific = header->flags & FLAG_THIS_ARCHITECTURE_ONLY;
    bool runs = header->architecture <= architecture && (!specific || header->architecture == architecture) &&
                (kind == ENTRY_PTX || header->architecture / 10 == architecture / 10);
    return header->kind == kind && (runs || !architecture) ? (uint64_t)header->architecture * 2 + specific + 1 : 0;
}

static const char *take_best(struct arena *arena, const entry_list *entries, unsigned kind, unsigned architecture,
                             code_list *found)
{
    uint64_t best = 1;
    LIST_EACH(entry, *entries)
        best = MAX(best, rank(&entry->header, kind, architecture));
    LIST_EACH(entry, *entries) {
        if (rank(&entry->header, kind, architecture) != best)
            continue;
        const char *bytes;
        size_t size;
        const char *problem = unpack(arena, entry, &bytes, &size);
        if (!problem && kind == ENTRY_CUBIN)
            problem = cubin_find_code(arena, bytes, size, found);
        if (problem)
            return problem;
        if (kind == ENTRY_PTX)
            LIST_ADD(*found, ptx_code(arena, bytes, size));
    }
    return NULL;
}

static const char *choose_code(struct arena *arena, const entry_list *entries, unsigned architecture, code_list *found)
{
    code_list ptx = {0};
    const char *problem = take_best(arena, entries, ENTRY_CUBIN, architecture, found);
    // The GPU prefers a cubin, so the PTX to replay is the one that the cubin was made from.
    if (architecture && found->count)
        architecture = found->items[0].architecture;
    if (!problem)
        problem = take_best(arena, entries, ENTRY_PTX, architecture, &ptx);
    // PTX for an older target may have been compiled from other source, under __CUDA_ARCH__.
    LIST_EACH(code, *found)
        if (code->from_cubin && ptx.count && code->architecture > ptx.items[0].architecture)
            ptx.count = 0;
    LIST_EACH(entry, *entries)
        LIST_EACH(code, ptx)
            code->beside_ir |= entry->header.kind == ENTRY_IR;
    code_merge(found, &ptx);
    free(ptx.items);
    return problem;
}

const char *fatbin_find_code(struct arena *arena, const uint8_t *bytes, size_t size, unsigned architecture,
                             code_groups *groups)
{
    const uint8_t *end = bytes + size;
    while (bytes < end) {
        struct fatbin_header header;
        size_t left = (size_t)(end - bytes);
        if (left < sizeof header)
            return "the fatbin is truncated inside its header";
        memcpy(&header, bytes, sizeof header);
        if (header.magic != FATBIN_MAGIC || header.header_size != sizeof header)
            return "the fatbin is damaged: its header is not valid";
        if (header.size > left - sizeof header)
            return arena_format(arena, "the fatbin is truncated: it has %zu of its %llu bytes", left - sizeof header,
                                (unsigned long long)header.size);
        entry_list entries = {0};
        code_list group = {0};
        const char *problem = list_entries(bytes + sizeof header, header.size, &entries);
        if (!problem)
            problem = choose_code(arena, &entries, architecture, &group);
        free(entries.items);
        LIST_ADD(*groups, group);
        if (problem)
            return problem;
        // The linker pads between fatbins.
        for (bytes += sizeof header + header.size; bytes < end && !*bytes;)
            bytes++;
    }
    return NULL;
}
