// Control flow: basic blocks, their order, and where diverged lanes meet again.
#include "kernel/ir/passes.h"

#include <stdlib.h>

struct block {
    uint32_t first, end;
    uint32_t next[2]; // blocks, or NO_SITE; a call counts as falling through
    uint32_t waiting; // predecessors that are not placed yet, back edges aside
    bool is_back_edge[2];
    bool seen, on_path, placed;
};

struct graph {
    LIST(struct block) blocks;
    uint32_t *block_of; // by site
};

static bool is_call(const struct instruction *instruction)
{
    return (instruction->op == OP_BRANCH && instruction->mode == BRANCH_CALL) ||
           (instruction->op == OP_JUMP && instruction->mode == JUMP_CALL);
}

static bool transfers_control(const struct instruction *instruction)
{
    enum op op = instruction->op;
    return op == OP_BRANCH || op == OP_JUMP || op == OP_EXIT || op == OP_STOP;
}

bool falls_through(const struct instruction *instruction)
{
    return !transfers_control(instruction) || instruction->guard || is_call(instruction);
}

// The site that an instruction names: a branch's target, or the return address that a move loads.
static bool names_site(const struct instruction *instruction)
{
    return instruction->op == OP_BRANCH || (instruction->op == OP_SPECIAL && instruction->mode == SPECIAL_SITE);
}

void mark_blocks(struct kernel *kernel)
{
    struct site *sites = kernel->sites.items;
    for (size_t site = 0; site < kernel->code.count; site++)
        sites[site].leads = site == 0 || site == kernel->entry;
    for (size_t site = 0; site < kernel->code.count; site++) {
        const struct instruction *instruction = &kernel->code.items[site];
        if (names_site(instruction))
            sites[instruction->immediate].leads = true;
        enum op op = instruction->op;
        bool waits = op_joins_warpgroup(op) || op == OP_AWAIT || op == OP_CLUSTER_BARRIER;
        if (op_facts[op].class == CLASS_WARP || waits)
            sites[site].leads = true;
        bool ends = transfers_control(instruction) || op == OP_BARRIER || op == OP_WARP_BARRIER || waits;
        if (ends && kernel_site_after(kernel, (uint32_t)site) < kernel->code.count)
            sites[kernel_site_after(kernel, (uint32_t)site)].leads = true;
    }
    LIST_EACH(symbol, kernel->symbols)
        if (symbol->entry != NO_SITE)
            sites[symbol->entry].leads = true;
}

static struct graph build_graph(const struct kernel *kernel)
{
    struct graph graph = {.block_of = allocate(kernel->code.count, sizeof(uint32_t))};
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        if (!site || kernel->sites.items[site].leads)
            LIST_ADD(graph.blocks, (struct block){.first = site});
        graph.block_of[site] = (uint32_t)graph.blocks.count - 1;
        graph.blocks.items[graph.block_of[site]].end = site + 1;
    }
    LIST_EACH(block, graph.blocks) {
        const struct instruction *last = &kernel->code.items[block->end - 1];
        block->next[0] = falls_through(last) && block->end < kernel->code.count ? graph.block_of[block->end] : NO_SITE;
        block->next[1] = last->op == OP_BRANCH && !is_call(last) ? graph.block_of[last->immediate] : NO_SITE;
    }
    return graph;
}

static void release_graph(struct graph *graph)
{
    free(graph->blocks.items);
    free(graph->block_of);
}

// Finds the blocks that a root reaches, and the edges among them that close loops.
static void explore(struct graph *graph, uint32_t root)
{
    struct visit {
        uint32_t block, edge;
    };
    LIST(struct visit) path = {0};
    struct block *blocks = graph->blocks.items;
    if (blocks[root].seen)
        return;
    blocks[root].seen = blocks[root].on_path = true;
    LIST_ADD(path, (struct visit){root, 0});
    while (path.count) {
        struct visit visit = path.items[path.count - 1];
        path.items[path.count - 1].edge++;
        if (visit.edge == 2) {
            blocks[visit.block].on_path = false;
            path.count--;
            continue;
        }
        uint32_t next = blocks[visit.block].next[visit.edge];
        if (next == NO_SITE)
            continue;
        blocks[visit.block].is_back_edge[visit.edge] = blocks[next].on_path;
        blocks[next].waiting += !blocks[next].on_path;
        if (!blocks[next].seen) {
            blocks[next].seen = blocks[next].on_path = true;
            LIST_ADD(path, (struct visit){next, 0});
        }
    }
    free(path.items);
}

// Each block after its predecessors, and otherwise as the compiler had them. Functions come before the kernel's own
// code, so that lanes in a call finish it before their neighbours go on.
static uint32_t *order_blocks(struct graph *graph, uint32_t first_function, size_t *count)
{
    struct block *blocks = graph->blocks.items;
    uint32_t total = (uint32_t)graph->blocks.count, *order = allocate(total, sizeof *order);
    const uint32_t ranges[2][2] = {{first_function, total}, {0, first_function}};
    *count = 0;
    for (unsigned range = 0; range < 2; range++)
        for (uint32_t at = ranges[range][0]; at < ranges[range][1];) {
            struct block *block = &blocks[at++];
            if (!block->seen || block->placed || block->waiting)
                continue;
            block->placed = true;
            order[(*count)++] = at - 1;
            for (unsigned edge = 0; edge < 2; edge++)
                if (block->next[edge] != NO_SITE && !block->is_back_edge[edge] && !--blocks[block->next[edge]].waiting)
                    at = MIN(at, block->next[edge]);
        }
    return order;
}

// An instruction that replay does not know ends its block, but the GPU goes on.
static void outline_dropped(struct kernel *kernel, const uint32_t *kept, size_t count)
{
    bool *is_kept = allocate(kernel->code.count, sizeof *is_kept);
    for (size_t i = 0; i < count; i++)
        is_kept[kept[i]] = true;
    for (size_t site = 0; site < kernel->code.count; site++)
        if (!is_kept[site])
            outline_add(&kernel->hidden, kernel, site);
    free(is_kept);
}

void lay_out_blocks(struct kernel *kernel)
{
    mark_blocks(kernel);
    struct graph graph = build_graph(kernel);
    explore(&graph, graph.block_of[kernel->entry]);
    uint32_t first_function = (uint32_t)graph.blocks.count;
    LIST_EACH(symbol, kernel->symbols)
        if (symbol->entry != NO_SITE) {
            explore(&graph, graph.block_of[symbol->entry]);
            first_function = MIN(first_function, graph.block_of[symbol->entry]);
        }

    size_t count;
    uint32_t *order = order_blocks(&graph, first_function, &count);
    LIST(uint32_t) sites = {0};
    for (size_t i = 0; i < count; i++) {
        const struct block *block = &graph.blocks.items[order[i]];
        uint32_t following = i + 1 < count ? order[i + 1] : NO_SITE;
        for (uint32_t site = block->first; site < block->end; site++)
            LIST_ADD(sites, site);
        if (block->next[0] != NO_SITE && block->next[0] != following) {
            struct site like = kernel->sites.items[block->end - 1];
            LIST_ADD(sites, (uint32_t)kernel->code.count);
            LIST_ADD(kernel->code, (struct instruction){.op = OP_BRANCH, .immediate = block->end});
            LIST_ADD(kernel->sites, like);
        }
    }
    if (kernel_obstacle(kernel))
        outline_dropped(kernel, sites.items, sites.count);
    reorder_sites(kernel, sites.items, sites.count);
    free(sites.items);
    free(order);
    release_graph(&graph);
}

void redirect_sites(struct kernel *kernel, const uint32_t *instead)
{
    LIST_EACH(instruction, kernel->code)
        if (names_site(instruction))
            instruction->immediate = instead[instruction->immediate];
    kernel->entry = instead[kernel->entry];
    LIST_EACH(symbol, kernel->symbols)
        if (symbol->entry != NO_SITE)
            symbol->entry = instead[symbol->entry];
}

void reorder_sites(struct kernel *kernel, const uint32_t *order, size_t count)
{
    uint32_t *moved_to = allocate(kernel->code.count, sizeof *moved_to);
    struct instruction *code = allocate(count, sizeof *code);
    struct site *sites = allocate(count, sizeof *sites);
    for (size_t site = 0; site < kernel->code.count; site++)
        moved_to[site] = NO_SITE;
    for (uint32_t site = 0; site < count; site++) {
        moved_to[order[site]] = site;
        code[site] = kernel->code.items[order[site]];
        sites[site] = kernel->sites.items[order[site]];
    }
    LIST_EACH(routine, kernel->routines)
        for (unsigned i = 0; i < routine->argument_count; i++)
            if (routine->arguments[i].site != NO_SITE)
                routine->arguments[i].site = moved_to[routine->arguments[i].site];
    size_t kept = 0;
    LIST_EACH(fusion, kernel->fusions)
        if ((fusion->site = moved_to[fusion->site]) != NO_SITE)
            kernel->fusions.items[kept++] = *fusion;
    kernel->fusions.count = kept;

    free(kernel->code.items);
    free(kernel->sites.items);
    kernel->code.items = code;
    kernel->sites.items = sites;
    kernel->code.count = kernel->code.capacity = kernel->sites.count = kernel->sites.capacity = count;
    redirect_sites(kernel, moved_to);
    free(moved_to);
    mark_blocks(kernel);
}

// Numbers the blocks in post-order of the reversed graph, from an exit that follows every block that leaves.
static uint32_t *number_from_exit(const struct graph *graph, uint32_t *order, uint32_t *count)
{
    uint32_t exit = (uint32_t)graph->blocks.count;
    uint32_t *head = allocate(exit + 1, sizeof *head), *link = allocate(2 * (size_t)exit + 1, sizeof *link);
    for (uint32_t edge = 0; edge < 2 * exit; edge++) {
        const uint32_t *next = graph->blocks.items[edge / 2].next;
        uint32_t target = edge % 2 && next[0] == NO_SITE && next[1] == NO_SITE ? exit : next[edge % 2];
        if (target != NO_SITE) {
            link[edge + 1] = head[target];
            head[target] = edge + 1;
        }
    }
    uint32_t *number = allocate(exit + 1, sizeof *number), *stack = allocate(exit + 1, sizeof *stack), depth = 1;
    stack[0] = exit;
    number[exit] = NO_SITE;
    for (*count = 0; depth;) {
        uint32_t top = stack[depth - 1], edge = head[top];
        if (!edge) {
            order[(*count)++] = top;
            number[top] = *count;
            depth--;
            continue;
        }
        head[top] = link[edge];
        if (!number[(edge - 1) / 2]) {
            number[(edge - 1) / 2] = NO_SITE;
            stack[depth++] = (edge - 1) / 2;
        }
    }
    free(head);
    free(link);
    free(stack);
    return number;
}

// Immediate post-dominators, by iterating to a fixed point.
void find_rejoins(struct kernel *kernel)
{
    struct graph graph = build_graph(kernel);
    uint32_t exit = (uint32_t)graph.blocks.count, count;
    uint32_t *order = allocate(exit + 1, sizeof *order), *after = allocate(exit + 1, sizeof *after);
    uint32_t *number = number_from_exit(&graph, order, &count);
    for (uint32_t block = 0; block <= exit; block++)
        after[block] = block == exit ? exit : NO_SITE;
    for (bool changed = exit; changed;) {
        changed = false;
        for (uint32_t i = count - 1; i--;) {
            const uint32_t *next = graph.blocks.items[order[i]].next;
            uint32_t meet = next[0] == NO_SITE && next[1] == NO_SITE ? exit : NO_SITE;
            for (unsigned edge = 0; edge < 2; edge++) {
                uint32_t other = next[edge];
                if (other == NO_SITE || after[other] == NO_SITE)
                    continue;
                while (meet != NO_SITE && meet != other)
                    *(number[meet] < number[other] ? &meet : &other) =
                        after[number[meet] < number[other] ? meet : other];
                meet = other;
            }
            changed |= after[order[i]] != meet;
            after[order[i]] = meet;
        }
    }
    for (size_t site = 0; site < kernel->code.count; site++) {
        uint32_t meet = after[graph.block_of[site]];
        kernel->sites.items[site].rejoin = meet < exit ? graph.blocks.items[meet].first : NO_SITE;
    }
    free(order);
    free(after);
    free(number);
    release_graph(&graph);
}
