#include "cli/commands.h"

#include <getopt.h>
#include <string.h>

int complain_about_flag(int result, char **argv)
{
    if (result == ':')
        return complain("%s: %s needs a value", argv[0], argv[optind - 1]);
    bool is_long = strncmp(argv[optind - 1], "--", 2) == 0;
    return complain("%s: unknown flag '%s'; see fpwatch --help", argv[0],
                    is_long ? argv[optind - 1] : (char[]){'-', (char)optopt, 0});
}

struct option flag_of_option(const char *name)
{
    const struct option_facts *option = option_facts;
    while (option->name && strcmp(option->name, name) != 0)
        option++;
    return (struct option){name, option->type == OPTION_SWITCH ? optional_argument : required_argument, NULL, 0};
}

bool read_option_flags(int argc, char **argv, const char *const *names, const struct toggle *toggle,
                       struct options *options)
{
    struct arena arena = {0};
    char error[OPTION_ERROR_SIZE];
    size_t count = 0;
    while (names[count])
        count++;
    struct option *flags = arena_allocate(&arena, count + 2, sizeof *flags);
    for (size_t i = 0; i < count; i++)
        flags[i] = flag_of_option(names[i]);
    flags[count].name = toggle ? toggle->name : NULL;
    bool good = options_parse(options, NULL, error);
    for (int result, index; good && (result = getopt_long(argc, argv, ":", flags, &index)) != -1;) {
        if (result)
            good = !complain_about_flag(result, argv);
        else if (toggle && (size_t)index == count)
            *toggle->given = true;
        else if (!options_set(options, arena_format(&arena, "%s=%s", names[index], optarg ? optarg : "1"), error))
            good = !complain("%s: %s", argv[0], error);
    }
    arena_release(&arena);
    return good;
}
