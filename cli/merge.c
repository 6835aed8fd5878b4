// `fpwatch merge`: one report of many processes' reports.
#include "cli/commands.h"
#include "report/files.h"

#include <getopt.h>

int merge_command(int argc, char **argv)
{
    struct options options;
    if (!read_option_flags(argc, argv, (const char *[]){"out", "suppressions", "exitcode", NULL}, NULL, &options))
        return STATUS_REFUSED;
    if (optind == argc)
        return complain("merge: name the reports' folders, or the folder that holds them");
    struct loaded loaded = {0};
    struct suppressions suppressions = {0};
    const char *problem = suppressions_load(&suppressions, options.suppressions);
    int status = problem ? complain("%s", problem)
                 : reports_load(&loaded, argv + optind, (size_t)(argc - optind), true)
                     ? report_conclude(&loaded.report, &suppressions, &options)
                     : STATUS_REFUSED;
    reports_release(&loaded);
    suppressions_release(&suppressions);
    return status;
}
