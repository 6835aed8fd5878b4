// Which pointer arguments and variables each address may start from. This only places the windows that a scout's
// checks use, so a wrong guess makes a scout stop without need, and never lets it stray.
#include "scout/plan.h"

#include <string.h>

struct search {
    struct scout_plan *plan;
    base_set *results; // by site
    bool *may_point;   // likewise
    base_set places[PRIVATE_PLACES], any_local;
    bool grew;
};

static void add(struct search *search, base_set *set, base_set more)
{
    search->grew |= (more & ~*set) != 0;
    *set |= more;
}

static base_set of_sources(const struct search *search, uint32_t site, unsigned sources)
{
    base_set all = 0;
    EACH_EDGE(edge, search->plan, site)
        all |= sources >> edge->source & 1 ? search->results[edge->writer] : 0;
    return all;
}

// The sources that may be a pointer, or half of one. Nothing multiplies or divides a pointer, but by 1.
static unsigned pointing_sources(const struct kernel *kernel, const struct instruction *instruction)
{
    enum op op = instruction->op;
    unsigned sources = (1 << MAX_SOURCES) - 1;
    if (type_is_float(instruction->type) || instruction->type == TYPE_PRED)
        return 0;
    bool multiplies = op == OP_MULTIPLY || op == OP_MULTIPLY_ADD || op == OP_MULTIPLY_WIDE || op == OP_MULTIPLY_HIGH;
    for (unsigned source = 0; source < 2 && (multiplies || op == OP_DIVIDE || op == OP_REMAINDER); source++) {
        uint64_t other = 0;
        if (!kernel_constant(kernel, instruction->sources[!source], &other) || other != 1)
            sources &= ~(1U << source);
    }
    return sources;
}

// Those whose results can become an address. Sizes and strides would fill the list of bases.
static void find_pointing_sites(struct search *search)
{
    const struct kernel *kernel = search->plan->kernel;
    for (bool grew = true; grew;) {
        grew = false;
        for (uint32_t site = (uint32_t)kernel->code.count; site--;) {
            const struct instruction *instruction = &kernel->code.items[site];
            unsigned sources = op_facts[instruction->op].class == CLASS_MEMORY
                                   ? (instruction->space == SPACE_GLOBAL ? 1U : ~0U)
                               : search->may_point[site] ? pointing_sources(kernel, instruction)
                                                         : 0;
            EACH_EDGE(edge, search->plan, site)
                if (edge->source != GUARD_SOURCE && sources >> edge->source & 1 && !search->may_point[edge->writer])
                    grew = search->may_point[edge->writer] = true;
        }
    }
}

static base_set set_of(struct scout_plan *plan, struct base base)
{
    unsigned index = 0;
    while (index < plan->base_count &&
           (plan->bases[index].is_variable != base.is_variable || plan->bases[index].index != base.index))
        index++;
    if (index == MAX_BASES)
        return 0;
    plan->base_count = MAX(plan->base_count, index + 1);
    plan->bases[index] = base;
    return (base_set)1 << index;
}

// Machine code may load a pointer in halves. A whole word of zero may be an optional pointer.
static base_set of_parameter(struct scout_plan *plan, const struct instruction *load)
{
    const struct scout_request *request = plan->request;
    uint64_t offset, word;
    if (!kernel_constant(request->kernel, load->sources[0], &offset))
        return 0;
    offset += (uint64_t)load->immediate;
    bool has_high_half = offset % sizeof word + type_size(load->type) == sizeof word;
    offset -= offset % sizeof word;
    if (offset >= request->parameters_size || request->parameters_size - offset < sizeof word)
        return 0;
    memcpy(&word, request->parameters + offset, sizeof word);
    bool points = word ? is_traced_pointer(word) : type_bits(load->type) == 64;
    base_set set = points ? set_of(plan, (struct base){false, (uint32_t)offset}) : 0;
    plan->whole_bases |= has_high_half ? set : 0;
    return set;
}

unsigned private_place(const struct kernel *kernel, const struct instruction *access)
{
    uint64_t offset;
    if (access->space == SPACE_LOCAL && kernel_constant(kernel, access->sources[0], &offset))
        return (unsigned)((offset + (uint64_t)access->immediate) / sizeof offset % PLACE_LOCAL);
    return access->space == SPACE_SHARED ? PLACE_SHARED : PLACE_LOCAL;
}

static base_set of_access(struct search *search, uint32_t site)
{
    struct scout_plan *plan = search->plan;
    const struct instruction *access = &plan->kernel->code.items[site];
    if (access->space == SPACE_PARAMETER)
        return search->may_point[site] ? of_parameter(plan, access) : 0;
    plan->site_bases[site] = may_be_global(access) ? of_sources(search, site, 1) : 0;
    if (access->space == SPACE_GLOBAL)
        return 0;
    unsigned place = private_place(plan->kernel, access);
    if (access->op != OP_LOAD) {
        add(search, &search->places[place], of_sources(search, site, ~1U));
        add(search, &search->any_local, place == PLACE_SHARED ? 0 : search->places[place]);
    }
    if (!plan->kernel->machine_code && type_bits(access->type) != 64)
        return 0;
    return place == PLACE_LOCAL ? search->any_local
                                : search->places[place] | (place == PLACE_SHARED ? 0 : search->places[PLACE_LOCAL]);
}

void find_bases(struct scout_plan *plan)
{
    size_t sites = plan->kernel->code.count;
    struct search *search = arena_allocate(&plan->arena, 1, sizeof *search);
    *search = (struct search){plan, arena_allocate(&plan->arena, sites, sizeof(base_set)),
                              arena_allocate(&plan->arena, sites, sizeof(bool)), .grew = true};
    find_pointing_sites(search);
    plan->site_bases = arena_allocate(&plan->arena, sites, sizeof(base_set));
    while (search->grew) {
        search->grew = false;
        for (uint32_t site = 0; site < sites; site++) {
            const struct instruction *instruction = &plan->kernel->code.items[site];
            add(search, &search->results[site],
                op_facts[instruction->op].class == CLASS_MEMORY ? of_access(search, site)
                : instruction->op == OP_SYMBOL ? set_of(plan, (struct base){true, (uint32_t)instruction->immediate})
                                               : of_sources(search, site, pointing_sources(plan->kernel, instruction)));
        }
    }
}

bool has_only_variable_bases(const struct scout_plan *plan, uint32_t site)
{
    for (unsigned i = 0; i < plan->base_count; i++)
        if (plan->site_bases[site] >> i & 1 && !plan->bases[i].is_variable)
            return false;
    return plan->site_bases[site] && plan->base_count < MAX_BASES; // a full list may lack one of its bases
}
