// `fpwatch suppress`: prints a rule for each error and warning of some reports.
#include "cli/commands.h"
#include "report/files.h"

#include <getopt.h>

int suppress_command(int argc, char **argv)
{
    struct options options;
    if (!read_option_flags(argc, argv, (const char *[]){NULL}, NULL, &options))
        return STATUS_REFUSED;
    if (optind == argc)
        return complain("suppress: name a report's folder");
    struct loaded loaded = {0};
    bool good = reports_load(&loaded, argv + optind, (size_t)(argc - optind), false);
    LIST_EACH(entry, loaded.report.entries) {
        if (entry->finding->severity == SEVERITY_NOTE)
            continue;
        suppression_write(entry->finding, stdout);
        putchar('\n');
    }
    reports_release(&loaded);
    return good ? STATUS_OK : STATUS_REFUSED;
}
