#include "blame/digits/tally.h"

#include "blame/describe.h"
#include "blame/digits/table.h"

#include <stdlib.h>

struct tally {
    struct trial *trial;
    struct source_line launched_at;
    struct digits_row **lines; // for each site: an empty row, which the sites of one line share
    struct table blanks, rows; // by a line's hash; by its empty row and a type
    LIST(uint64_t) counted;    // a bit for each serial number
};

struct tally *tally_create(struct trial *trial)
{
    struct tally *tally = arena_allocate(&trial->arena, 1, sizeof *tally);
    tally->trial = trial;
    tally->launched_at = archive_call(trial->archive, trial->launch->call).source;
    tally->lines = arena_allocate(&trial->arena, trial->kernel->code.count, sizeof(void *));
    return tally;
}

static const struct digits_row *line_of(struct tally *tally, uint32_t site)
{
    if (tally->lines[site])
        return tally->lines[site];
    struct place place = place_of(tally->trial, site);
    struct source_line line = users_line(&place, tally->launched_at);
    const char *texts[] = {line.file, place.names.op, place.names.module};
    uint64_t key = line.line;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        key = hash_pair(key, texts[i] ? hash_text(texts[i]) : 0);
    void **blank = table_at(&tally->blanks, key);
    if (!*blank)
        *blank = arena_copy(&tally->trial->arena,
                            &(struct digits_row){.line = {line.file, line.line, 0}, place.names.op, place.names.module},
                            sizeof(struct digits_row));
    return tally->lines[site] = *blank;
}

static void add(struct tally *tally, const struct digits_row *line, const struct precise *value)
{
    if (!isfinite(precise_true(value)))
        return;
    struct digits_row **row = (struct digits_row **)table_at(&tally->rows, hash_pair((uintptr_t)line, value->type));
    if (!*row) {
        *row = arena_copy(&tally->trial->arena, line, sizeof *line);
        (*row)->type = value->type;
    }
    row_add_value(*row, fabs(precise_true(value)) > value->doubt ? precise_true(value) : 0, precise_error(value));
}

static bool is_first_count(struct tally *tally, uint32_t serial)
{
    while (tally->counted.count <= serial / 64)
        LIST_ADD(tally->counted, 0);
    uint64_t *word = &tally->counted.items[serial / 64], before = *word;
    *word |= UINT64_C(1) << serial % 64;
    return *word != before;
}

void tally_read(struct tally *tally, const struct precise *value, uint32_t reader)
{
    if (value->made_at == NO_SITE || !type_is_float(value->type))
        return;
    const struct digits_row *line = line_of(tally, value->made_at);
    if ((reader == NO_SITE || line_of(tally, reader) != line) && is_first_count(tally, value->serial))
        add(tally, line, value);
}

void tally_store(struct tally *tally, const struct precise *value, uint32_t site)
{
    tally_read(tally, value, NO_SITE);
    if (value->made_at == NO_SITE || line_of(tally, value->made_at) != line_of(tally, site))
        add(tally, line_of(tally, site), value);
}

void tally_finish(struct tally *tally, uint64_t blocks)
{
    struct digits_table *table = tally->trial->digits_table;
    table->launches++;
    table->blocks += launch_block_count(tally->trial->launch);
    table->blocks_followed += blocks;
    TABLE_EACH(entry, tally->rows)
        digits_table_add_row(table, &tally->trial->archive->arena, entry->value);
    table_release(&tally->blanks);
    table_release(&tally->rows);
    free(tally->counted.items);
}
