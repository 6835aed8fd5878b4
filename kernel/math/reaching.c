#include "kernel/math/reaching.h"

#include <string.h>

// Blocks that are looked at for one read, and on average for each site of the kernel.
enum { MAX_BLOCKS = 1024, BLOCKS_FOR_A_SITE = 64 };

// For each key, some sites in order.
struct site_index {
    uint32_t *start, *sites;
};

struct reaching {
    const struct kernel *kernel;
    struct site_index writers, branches; // by cell; by target
    uint32_t *block_start;               // by site
    uint32_t *visited, visit;            // by exit
    uint64_t blocks_left;
};

static unsigned cells_written(const struct instruction *instruction, uint32_t keys[2 * MAX_RESULTS])
{
    unsigned count = 0;
    EACH_CELL(name, instruction->results, MAX_RESULTS)
        if (name)
            keys[count++] = name;
    return count;
}

static unsigned site_reached(const struct instruction *instruction, uint32_t keys[2 * MAX_RESULTS])
{
    keys[0] = (uint32_t)instruction->immediate;
    return instruction->op == OP_BRANCH;
}

static struct site_index index_sites(const struct kernel *kernel, struct arena *arena, size_t key_count,
                                     unsigned (*keys_of)(const struct instruction *, uint32_t[2 * MAX_RESULTS]))
{
    uint32_t *start = arena_allocate(arena, key_count + 1, sizeof *start), keys[2 * MAX_RESULTS];
    LIST_EACH(instruction, kernel->code)
        for (unsigned i = keys_of(instruction, keys); i--;)
            start[keys[i]]++;
    for (size_t key = 0; key < key_count; key++)
        start[key + 1] += start[key];
    uint32_t *sites = arena_allocate(arena, start[key_count], sizeof *sites);
    for (uint32_t site = (uint32_t)kernel->code.count; site--;)
        for (unsigned i = keys_of(&kernel->code.items[site], keys); i--;)
            sites[--start[keys[i]]] = site;
    return (struct site_index){start, sites};
}

struct reaching *reaching_create(const struct kernel *kernel, struct arena *arena)
{
    size_t count = kernel->code.count;
    struct reaching reaching = {kernel,
                                index_sites(kernel, arena, kernel->cell_count, cells_written),
                                index_sites(kernel, arena, count + 1, site_reached),
                                arena_allocate(arena, count, sizeof(uint32_t)),
                                arena_allocate(arena, 2 * count, sizeof(uint32_t)),
                                .blocks_left = MAX_BLOCKS + BLOCKS_FOR_A_SITE * count};
    for (uint32_t site = 1; site < count; site++)
        reaching.block_start[site] = kernel->sites.items[site].leads ? site : reaching.block_start[site - 1];
    return arena_copy(arena, &reaching, sizeof reaching);
}

// What is known to hold on the way to a read.
struct condition {
    cell guard;
    bool negated;
};

struct walk {
    struct reaching *reaching;
    struct condition readers;
    const uint32_t *first, *end; // all the cell's writers
    uint32_t *found, found_count;
    uint32_t waiting[MAX_BLOCKS], waiting_count; // exits: twice a block's last site, plus 1 if it branches
};

static void add_writer(struct walk *walk, uint32_t site)
{
    uint32_t place = 0;
    while (place < walk->found_count && walk->found[place] < site)
        place++;
    if (walk->found_count == MAX_WRITERS || (place < walk->found_count && walk->found[place] == site))
        return;
    memmove(walk->found + place + 1, walk->found + place, (walk->found_count++ - place) * sizeof *walk->found);
    walk->found[place] = site;
}

static void add_exit(struct walk *walk, uint32_t way)
{
    struct reaching *reaching = walk->reaching;
    if (reaching->visited[way] == reaching->visit || walk->waiting_count == MAX_BLOCKS || !reaching->blocks_left)
        return;
    reaching->visited[way] = reaching->visit;
    reaching->blocks_left--;
    walk->waiting[walk->waiting_count++] = way;
}

// Goes back from before `end` to the start of its block, and on to the blocks before if no write hides theirs.
static void look_back(struct walk *walk, uint32_t start, uint32_t end, struct condition known)
{
    const struct instruction *code = walk->reaching->kernel->code.items, *later = NULL;
    const uint32_t *writer = walk->first;
    for (const uint32_t *limit = walk->end; writer < limit;) {
        const uint32_t *middle = writer + (limit - writer) / 2;
        if (*middle < end)
            writer = middle + 1;
        else
            limit = middle;
    }
    while (writer > walk->first && writer[-1] >= start) {
        const struct instruction *write = &code[*--writer];
        struct condition holds = write->guard == known.guard ? known : walk->readers;
        bool shares_guard = write->guard && write->guard == holds.guard;
        if (shares_guard && write->guard_negated != holds.negated)
            continue;
        add_writer(walk, *writer);
        if (!write->guard || shares_guard ||
            (later && later->guard == write->guard && later->guard_negated != write->guard_negated))
            return;
        later = write;
    }
    const struct site_index *branches = &walk->reaching->branches;
    if (start && falls_through(&code[start - 1]))
        add_exit(walk, 2 * (start - 1));
    for (uint32_t i = branches->start[start]; i < branches->start[start + 1]; i++)
        add_exit(walk, 2 * branches->sites[i] + 1);
}

uint32_t reaching_writers(struct reaching *reaching, uint32_t site, cell read, uint32_t writers[MAX_WRITERS])
{
    const uint32_t *first = reaching->writers.sites + reaching->writers.start[read],
                   *end = reaching->writers.sites + reaching->writers.start[read + 1];
    if (end - first < 2) {
        writers[0] = first < end ? *first : NO_SITE;
        return (uint32_t)(end - first);
    }
    struct walk walk;
    walk.reaching = reaching;
    const struct instruction *code = reaching->kernel->code.items;
    walk.readers = (struct condition){code[site].guard, code[site].guard_negated};
    walk.first = first, walk.end = end;
    walk.found = writers;
    walk.found_count = walk.waiting_count = 0;
    reaching->visit++;
    look_back(&walk, reaching->block_start[site], site, walk.readers);
    for (uint32_t next = 0; next < walk.waiting_count; next++) {
        uint32_t last = walk.waiting[next] / 2;
        bool branches = walk.waiting[next] % 2;
        struct condition known = {code[last].op == OP_BRANCH ? code[last].guard : CELL_ZERO,
                                  code[last].guard_negated == branches};
        look_back(&walk, reaching->block_start[last], last + 1, known);
    }
    // The walk was cut short, or stopped at the start of a function that is called through a pointer.
    for (bool lost = !walk.found_count; lost && first < end && walk.found_count < MAX_WRITERS;)
        add_writer(&walk, *first++);
    return walk.found_count;
}
