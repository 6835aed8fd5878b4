#include "kernel/ir/passes.h"

#include <stdlib.h>

struct life {
    uint32_t block;     // 1 + the first site of the block that last wrote it
    uint32_t last_site; // that mentions it
    bool lasting;       // it carries a value from one block to another
    cell packed;
};

static struct life *find_lives(struct kernel *kernel)
{
    struct life *lives = allocate(kernel->cell_count, sizeof *lives);
    uint32_t block = 0;
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        struct instruction *instruction = &kernel->code.items[site];
        block = kernel->sites.items[site].leads ? site + 1 : block;
        for (unsigned i = 0; i < ALL_CELLS; i++) {
            struct life *life = &lives[*cell_at(instruction, i)];
            // A guarded write keeps the old value in some lanes, and so counts as a read.
            if (i < READ_CELLS || instruction->guard || instruction->op == OP_BARRIER || instruction->flags & FLAG_PART)
                life->lasting |= life->block != block;
            else
                life->lasting |= life->block && life->block != block;
            // Lanes that run one at a time wait just after a warp instruction, holding its results.
            life->lasting |= op_facts[instruction->op].class == CLASS_WARP;
            life->block = block;
            life->last_site = site;
        }
    }
    LIST_EACH(fusion, kernel->fusions)
        for (unsigned i = 0; i < FUSION_FORMS * 2 * ALL_CELLS; i++)
            lives[*cell_at(&fusion->forms[i / ALL_CELLS / 2][i / ALL_CELLS % 2], i % ALL_CELLS)].lasting = true;
    lives[CELL_ZERO].lasting = true;
    return lives;
}

// Results that nothing reads are dropped, which lets replay see that an atomic's old value does not matter.
static void drop_unread_results(struct kernel *kernel)
{
    struct usage *usage = count_usage(kernel);
    LIST_EACH(instruction, kernel->code)
        for (unsigned i = 0; i < MAX_RESULTS && (instruction->op == OP_ATOMIC || instruction->op == OP_SHUFFLE); i++)
            if (!usage[instruction->results[i].low].reads && !usage[instruction->results[i].high].reads)
                instruction->results[i] = (struct operand){CELL_ZERO, CELL_ZERO};
    free(usage);
}

void pack_cells(struct kernel *kernel)
{
    drop_unread_results(kernel);
    struct life *lives = find_lives(kernel);
    cell count = 1;
    LIST_EACH(constant, kernel->constants) {
        lives[constant->cell].lasting = true;
        constant->cell = lives[constant->cell].packed = count++;
    }
    for (cell old = 1; old < kernel->cell_count; old++)
        if (lives[old].lasting && !lives[old].packed)
            lives[old].packed = count++;
    kernel->first_temporary = count;

    LIST(cell) spare = {0};
    for (uint32_t site = 0; site < kernel->code.count; site++) {
        struct instruction *instruction = &kernel->code.items[site];
        struct life *touched[ALL_CELLS];
        bool temporary = !instruction->guard;
        for (unsigned i = 0; i < ALL_CELLS; i++) {
            cell *name = cell_at(instruction, i);
            struct life *life = touched[i] = &lives[*name];
            if (!life->lasting && !life->packed)
                life->packed = spare.count ? spare.items[--spare.count] : count++;
            temporary &= i < READ_CELLS || !life->lasting || !*name;
            *name = life->packed;
        }
        instruction->flags |= temporary ? FLAG_TEMPORARY : 0;
        for (unsigned i = 0; i < ALL_CELLS; i++)
            if (!touched[i]->lasting && touched[i]->last_site == site && touched[i]->packed) {
                LIST_ADD(spare, touched[i]->packed);
                touched[i]->packed = CELL_ZERO;
            }
    }
    LIST_EACH(fusion, kernel->fusions)
        for (unsigned i = 0; i < FUSION_FORMS * 2 * ALL_CELLS; i++) {
            cell *name = cell_at(&fusion->forms[i / ALL_CELLS / 2][i / ALL_CELLS % 2], i % ALL_CELLS);
            *name = lives[*name].packed;
        }
    kernel->cell_count = count;
    free(spare.items);
    free(lives);
}
