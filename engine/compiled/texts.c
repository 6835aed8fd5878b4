// The little of Python's syntax that generated code needs.
#include "engine/compiled/graph.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

char **split_lines(struct arena *arena, const char *text, size_t *count)
{
    size_t room = 1;
    for (const char *at = text; (at = strchr(at, '\n')); at++)
        room++;
    char **lines = arena_allocate(arena, room, sizeof *lines), *rest = arena_text(arena, text);
    for (*count = 0; rest; ++*count) {
        char *line = strsep(&rest, "\n");
        lines[*count] = line + strspn(line, " ");
    }
    return lines;
}

char *text_between(struct arena *arena, const char *text, const char *before, const char *after)
{
    const char *start = strstr(text, before), *end = start ? strstr(start += strlen(before), after) : NULL;
    return end ? arena_copy(arena, start, (size_t)(end - start)) : NULL;
}

char **split_list(struct arena *arena, const char *text, size_t *count)
{
    LIST(char *) items = {0};
    for (bool more = text; more; text++) {
        const char *start = text += strspn(text, " ");
        for (int depth = 0; *text && (depth || !strchr(",)]", *text)); text++)
            depth += (*text == '(' || *text == '[') - (*text == ')' || *text == ']');
        if (text > start)
            LIST_ADD(items, arena_copy(arena, start, (size_t)(text - start)));
        more = *text == ',';
    }
    char **list = arena_allocate(arena, *count = items.count, sizeof *list);
    for (size_t i = 0; i < items.count; i++)
        list[i] = items.items[i];
    free(items.items);
    return list;
}

char *leading_name(struct arena *arena, const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return arena_copy(arena, text, length);
}

struct term *term_for(struct arena *arena, struct table *terms, const char *text)
{
    char *end;
    struct term term = {.constant = strtod(text, &end)};
    term.is_constant = end > text && !*end;
    if (term.is_constant)
        return arena_copy(arena, &term, sizeof term);
    term.name = arena_text(arena, text);
    void **known = table_at(terms, hash_text(text));
    return *known ? *known : (*known = arena_copy(arena, &term, sizeof term));
}
