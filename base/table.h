// A map from 64-bit keys to pointers that iterates in insertion order, so that nothing depends on the hash.
#pragma once
#include "base/memory.h"

struct table_entry {
    uint64_t key;
    void *value;
};

// A zeroed struct is an empty table.
struct table {
    LIST(struct table_entry) entries;
    uint32_t *slots; // an index into entries, plus one
    size_t slot_count;
};

// NULL when the key is absent.
void *table_get(const struct table *table, uint64_t key);
// Starts to bring the key's slot into the cache.
void table_prefetch(const struct table *table, uint64_t key);
// Where the key's value lives; a new key starts as NULL. Valid until the next insertion.
void **table_at(struct table *table, uint64_t key);
// The last entry takes its place in the order.
void table_remove(struct table *table, uint64_t key);
// Leaves an empty table. The values are the caller's.
void table_release(struct table *table);

// A key for a name or any other bytes.
uint64_t hash_bytes(const void *bytes, size_t size);
uint64_t hash_text(const char *text);
// A key for two numbers.
uint64_t hash_pair(uint64_t first, uint64_t second);

#define TABLE_EACH(entry, table) LIST_EACH(entry, (table).entries)
