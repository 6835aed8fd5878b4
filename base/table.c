#include "base/table.h"

#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum { ENTRIES_ON_A_LINE = 64 / sizeof(struct table_entry) };

static size_t first_index(uint64_t key)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return (size_t)((key ^ key >> 29) * golden_ratio >> 32);
}

static uint32_t *slot_of(const struct table *table, uint64_t key)
{
    for (size_t index = first_index(key);; index++) {
        uint32_t *slot = &table->slots[index & (table->slot_count - 1)];
        if (!*slot || table->entries.items[*slot - 1].key == key)
            return slot;
    }
}

void *table_get(const struct table *table, uint64_t key)
{
    uint32_t slot = table->slot_count ? *slot_of(table, key) : 0;
    if (!slot)
        return NULL;
    // Keys are often looked up in the order in which they were added.
    __builtin_prefetch(table->entries.items + MIN(slot + ENTRIES_ON_A_LINE, table->entries.count));
    return table->entries.items[slot - 1].value;
}

void table_prefetch(const struct table *table, uint64_t key)
{
    if (table->slot_count)
        __builtin_prefetch(&table->slots[first_index(key) & (table->slot_count - 1)]);
}

static void grow(struct table *table)
{
    free(table->slots);
    table->slot_count = MAX(table->slot_count * 4, 16);
    table->slots = allocate(table->slot_count, sizeof *table->slots);
    for (size_t i = 0; i < table->entries.count; i++)
        *slot_of(table, table->entries.items[i].key) = (uint32_t)i + 1;
}

void **table_at(struct table *table, uint64_t key)
{
    if (table->entries.count * 2 >= table->slot_count)
        grow(table);
    uint32_t *slot = slot_of(table, key);
    if (!*slot) {
        LIST_ADD(table->entries, (struct table_entry){key, NULL});
        *slot = (uint32_t)table->entries.count;
    }
    return &table->entries.items[*slot - 1].value;
}

void table_remove(struct table *table, uint64_t key)
{
    uint32_t *slot = table->slot_count ? slot_of(table, key) : NULL;
    if (!slot || !*slot)
        return;
    uint32_t place = *slot;
    *slot = 0;
    // What came after it in its run of slots may have been pushed there by it.
    for (size_t index = (size_t)(slot - table->slots) + 1; table->slots[index &= table->slot_count - 1]; index++) {
        uint32_t moved = table->slots[index];
        table->slots[index] = 0;
        *slot_of(table, table->entries.items[moved - 1].key) = moved;
    }
    struct table_entry last = table->entries.items[--table->entries.count];
    if (place <= table->entries.count) {
        *slot_of(table, last.key) = place;
        table->entries.items[place - 1] = last;
    }
}

void table_release(struct table *table)
{
    free(table->entries.items);
    free(table->slots);
    *table = (struct table){0};
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
    return XXH3_64bits(bytes, size);
}

uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

uint64_t hash_pair(uint64_t first, uint64_t second)
{
    return XXH3_64bits_withSeed(&first, sizeof first, second);
}
