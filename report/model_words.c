#include "report/model_words.h"
#include "blame/growth.h"
#include "blame/tensors.h"
#include "report/words.h"

#include <inttypes.h>
#include <string.h>

static const char *number_words(struct arena *arena, uint64_t number)
{
    return arena_format(arena, "%" PRIu64, number);
}

static const char *size_words(struct arena *arena, const struct axis *axis)
{
    return number_words(arena, axis->size);
}

static const char *first_words(struct arena *arena, const struct axis *axis)
{
    return number_words(arena, axis->first);
}

// As a slice in Python.
static const char *span_words(struct arena *arena, const struct axis *axis)
{
    if (axis->lowest == axis->highest)
        return number_words(arena, axis->lowest);
    return !axis->lowest && axis->highest + 1 == axis->size
               ? ":"
               : arena_format(arena, "%" PRIu64 ":%" PRIu64, axis->lowest, axis->highest + 1);
}

static const char *axes_words(struct arena *arena, const struct tensor_view *tensor,
                              const char *(*words_of)(struct arena *, const struct axis *))
{
    const char *words = "";
    for (unsigned i = 0; i < tensor->rank; i++)
        words = arena_format(arena, "%s%s%s", words, i ? ", " : "", words_of(arena, &tensor->axes[i]));
    return arena_format(arena, "[%s]", words);
}

const char *message_words(struct arena *arena, const struct finding *finding)
{
    const struct names *names = &finding->place.names;
    const char *words = finding->message, *where = module_words(arena, names->module);
    if (names->step)
        where = arena_format(arena, "step %" PRIu64 "%s%s", names->step, where ? ", " : "", where ? where : "");
    // Some messages go on to tell what became of the value, or where it came from.
    int length = (int)(strstr(words, ", and ") ? strstr(words, ", and ") - words : (ptrdiff_t)strcspn(words, ";"));
    if (finding->tensor && finding->tensor->rank)
        words = arena_format(arena, "%.*s at %s%s", length, words, axes_words(arena, finding->tensor, first_words),
                             words + length);
    return where ? arena_format(arena, "%s: %s", where, words) : words;
}

const char *layer_words(struct arena *arena, const struct names *names)
{
    const char *module = module_words(arena, names->module);
    return names->op && module ? arena_format(arena, "%s in %s", names->op, module) : names->op ? names->op : module;
}

const char *tensor_words(struct arena *arena, const struct tensor_view *tensor)
{
    if (!tensor)
        return NULL;
    const char *words = arena_format(arena, "%s %s", tensor->dtype, axes_words(arena, tensor, size_words));
    return tensor->rank ? arena_format(arena, "%s, with %s seen in %s", words,
                                       counted(arena, tensor->count, "bad value", "bad values"),
                                       axes_words(arena, tensor, span_words))
                        : words;
}

const char *growth_words(struct arena *arena, const struct growth *growth)
{
    const char *words = growth ? "its largest result was" : NULL;
    for (unsigned i = 0; growth && i < growth->count; i++)
        if (!i || i + 2 >= growth->count)
            words = arena_format(arena, "%s%s %.4g in step %" PRIu64, words,
                                 !i                       ? ""
                                 : i + 1 == growth->count ? " and"
                                                          : ",",
                                 (double)growth->peaks[i].magnitude, growth->peaks[i].step);
    return words;
}

static bool same_text(const char *first, const char *second)
{
    return first && second ? strcmp(first, second) == 0 : first == second;
}

bool same_but_for_module(const struct finding *first, const struct finding *second)
{
    const struct names *a = &first->place.names, *b = &second->place.names;
    return a->module && b->module && strcmp(a->module, b->module) != 0 && first->kind == second->kind &&
           first->severity == second->severity && same_text(a->op, b->op) &&
           is_same_line(lead_line(first), lead_line(second)) && is_same_line(a->package, b->package);
}
