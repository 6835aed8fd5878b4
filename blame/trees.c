#include "blame/trees.h"

#include "blame/rivals.h"

#include <stdlib.h>

// Fewer may be a stencil's mixed differences.
enum { FEWEST_INPUTS = 16, NEARBY = 24 };
// A tag is a value's number, with this bit when its sign has been flipped, as machine code does to subtract.
static const tag NEGATED = 1U << 31;

enum combination { NO_OPERATOR, MINUS, OVER, PLUS_SQUARE };

struct node {
    tag left, right; // 0 for an input
    enum combination kind;
    struct writer where;
    double value;
    bool used, visited; // by other arithmetic; by a tree that was stored
};

struct root {
    tag name;
    struct change change;
};

struct grower {
    struct shadow shadow;
    LIST(struct node) nodes;
    LIST(struct root) roots;
};

static struct node *node_at(const struct grower *grower, tag name)
{
    return &grower->nodes.items[(name & ~NEGATED) - 1];
}

static tag add_node(struct grower *grower, struct node node)
{
    LIST_ADD(grower->nodes, node);
    return (tag)grower->nodes.count;
}

// Which sources are the left and the right operand.
static enum combination operator_of(const struct tracked *tracked, const tag names[3], unsigned sides[2])
{
    enum op op = tracked->step->instruction->op;
    unsigned negated = (names[0] & NEGATED ? 1U : 0) | (names[1] & NEGATED ? 2U : 0) | (names[2] & NEGATED ? 4U : 0);
    sides[0] = op == OP_MULTIPLY_ADD ? 2 : negated == 1;
    sides[1] = op == OP_MULTIPLY_ADD ? 0 : !sides[0];
    if (op == OP_ADD)
        return negated == 1 || negated == 2 ? MINUS : NO_OPERATOR;
    if (negated)
        return NO_OPERATOR;
    return op == OP_SUBTRACT                                           ? MINUS
           : op == OP_DIVIDE                                           ? OVER
           : op == OP_MULTIPLY_ADD && names[0] && names[0] == names[1] ? PLUS_SQUARE
                                                                       : NO_OPERATOR;
}

static tag compute(struct grower *grower, const struct tracked *tracked)
{
    const struct lane_step *step = tracked->step;
    enum type type = step->instruction->source_type;
    tag names[3] = {0}, operands[2];
    unsigned sides[2];
    for (unsigned i = 0; i < MIN(op_facts[step->instruction->op].source_count, 3); i++)
        names[i] = tag_of(tracked->sources[i], type);
    if (converts_float(step->instruction) || step->instruction->op == OP_NEGATE)
        return step->instruction->op != OP_NEGATE
                   ? names[0]
                   : (names[0] ? names[0] : add_node(grower, (struct node){0})) ^ NEGATED;
    enum combination kind =
        in_routine(grower->shadow.kernel, step->where.site) ? NO_OPERATOR : operator_of(tracked, names, sides);
    for (unsigned i = 0; i < 3 && !kind; i++)
        if (names[i] && step->instruction->op != OP_COMPARE)
            node_at(grower, names[i])->used = true;
    for (unsigned side = 0; side < 2 && kind; side++) {
        tag name = names[sides[side]];
        operands[side] = name ? name & ~NEGATED : add_node(grower, (struct node){0});
        node_at(grower, operands[side])->value =
            number_value(type, step->sources[sides[side]]) * (name & NEGATED ? -1 : 1);
    }
    return add_node(grower,
                    kind ? (struct node){operands[0], operands[1], kind, .where = step->where} : (struct node){0});
}

static void track(struct shadow *shadow, struct tracked *tracked)
{
    struct grower *grower = (struct grower *)shadow;
    const struct lane_step *step = tracked->step;
    const struct instruction *instruction = step->instruction;
    if (step->skipped)
        return;
    if (instruction->op == OP_LOAD && step->space == SPACE_GLOBAL && !tag_of(tracked->old, instruction->type)) {
        // A load may bring several floats, and the same word keeps its number.
        for (unsigned unit = 0; unit < step->size / UNIT_BYTES; unit++)
            tracked->results[0].of[unit] = add_node(grower, (struct node){0});
        shadow_set_memory(shadow, tracked, tracked->results[0]);
    } else if (instruction->op == OP_STORE && step->space == SPACE_GLOBAL) {
        tag name = tag_of(tracked->sources[1], instruction->type);
        enum type format = shadow->kernel->sites.items[step->where.site].format;
        if (name && !(name & NEGATED) && node_at(grower, name)->kind && type_is_float(format) &&
            type_size(format) == step->size)
            LIST_ADD(grower->roots,
                     (struct root){name, {step->address, {format, step->stored}, .writer = step->where}});
    } else if (computes_with_floats(instruction)) {
        tag name = compute(grower, tracked);
        tracked->results[0] = tags_all(type_is_float(instruction->type) ? name : 0);
    }
}

// Folds the inputs from left to right. Returns how many there are, or 0 when this is no such tree.
static uint64_t fold(struct grower *grower, tag root, double *total, struct writer *crossing)
{
    enum combination kind = node_at(grower, root)->kind;
    LIST(tag) pending = {0};
    uint64_t inputs = 0;
    bool sound = true, crosses = false;
    LIST_ADD(pending, root);
    while (pending.count && sound) {
        tag name = pending.items[--pending.count];
        struct node *node = node_at(grower, name);
        sound = !node->visited && (!node->used || name == root);
        node->visited = true;
        if (node->kind != kind) {
            double x = node->value;
            *total = !inputs++ ? x : kind == MINUS ? *total - x : kind == OVER ? *total / x : *total + x * x;
            continue;
        }
        const struct node *right = node_at(grower, node->right);
        if (!crosses && right->kind == kind && right->where.thread != node->where.thread) {
            crosses = true;
            *crossing = node->where;
        }
        LIST_ADD(pending, node->right);
        LIST_ADD(pending, node->left);
    }
    free(pending.items);
    return sound && crosses && inputs >= FEWEST_INPUTS ? inputs : 0;
}

static bool may_be_operator(const struct instruction *instruction, const struct instruction *before)
{
    enum op op = instruction->op;
    return type_is_float(instruction->type) &&
           (op == OP_SUBTRACT || op == OP_DIVIDE || (op == OP_ADD && before->op == OP_NEGATE) ||
            (op == OP_MULTIPLY_ADD && instruction->sources[0].low == instruction->sources[1].low));
}

// A tree's operator takes what another thread sent, and its result is sent on.
static bool may_have_tree(const struct kernel *kernel)
{
    uint32_t received = NO_SITE, computed = NO_SITE;
    for (uint32_t site = 1; site < kernel->code.count; site++) {
        const struct instruction *instruction = &kernel->code.items[site];
        bool shared = instruction->space == SPACE_SHARED || instruction->space == SPACE_GENERIC;
        if ((instruction->op == OP_SHUFFLE || (instruction->op == OP_STORE && shared)) && computed != NO_SITE &&
            site - computed <= NEARBY)
            return true;
        if (instruction->op == OP_SHUFFLE || (instruction->op == OP_LOAD && shared))
            received = site;
        if (received != NO_SITE && site - received <= NEARBY && may_be_operator(instruction, instruction - 1) &&
            !in_routine(kernel, site))
            computed = site;
    }
    return false;
}

struct changes with_trees_in_a_row(struct trial *trial, struct tree *first)
{
    static const char *const texts[] = {[MINUS] = "a - b", [OVER] = "a / b", [PLUS_SQUARE] = "a + b * b"};
    static const char purpose[] = "the search for operators that are not associative";
    struct changes changes = {0};
    *first = (struct tree){0};
    if (!trial->budgets.sum_steps || !may_have_tree(trial->kernel))
        return changes;
    struct grower grower = {0};
    shadow_start(&grower.shadow, trial->kernel, track);
    rivals_watch(&grower.shadow);
    grower.shadow.observer.steps_left = MIN(trial->budgets.sum_steps, trial->budgets.order_steps);
    trial_observe_block(trial, trial->all.blocks ? trial->all.blocks[0] : 0, &grower.shadow.observer, purpose);
    LIST_EACH(root, grower.roots) {
        struct change change = root->change;
        struct writer crossing;
        double total = 0;
        uint64_t inputs = fold(&grower, root->name, &total, &crossing), left;
        change.reference = (struct value){change.gpu.type, number_from(change.gpu.type, total)};
        if (!inputs || !has_changed(change.gpu.type, change.gpu.bits, change.reference.bits) ||
            marks_at(&trial->marks, change.address) ||
            !read_actual(trial, change.address, type_size(change.gpu.type), &left) || left != change.gpu.bits)
            continue;
        LIST_ADD(changes.words, change);
        if (!first->inputs)
            *first = (struct tree){crossing, texts[node_at(&grower, root->name)->kind], inputs};
    }
    shadow_release(&grower.shadow);
    free(grower.nodes.items);
    free(grower.roots.items);
    return changes;
}
