// The conformance suite: replay's arithmetic against a GPU's, live or recorded.
#include "tests/conformance/exhaustive.h"
#include "tests/conformance/trial.h"
#include "tests/support/code_file.h"
#include "tests/support/recording.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RECORDED_CASES = 2048, LIVE_CASES = 73728, NAME_SIZE = 24 };

static const char usage[] =
    "usage: conformance write                the forms, as PTX\n"
    "       conformance write-all            with those that no GPU has run, for a later target to assemble\n"
    "       conformance record FILE          record this machine's GPU\n"
    "       conformance check FILE [CUBIN]   replay, on every SIMD path, against a recording\n"
    "       conformance gpu [CUBIN]          replay against this machine's GPU\n"
    "       conformance twins CUBIN          twins of the machine code, run on this machine's GPU\n"
    "       conformance target CUBIN         the machine code and its twins against the PTX, on the cubin's GPU\n"
    "With the forms as a CUBIN, their machine code is replayed too. Forms that it lacks are left out.\n";

struct suite {
    struct arena arena;
    form_list forms;
    size_t cases;
    struct code_file *cubin; // or NULL
    bool with_twins, with_simd;
    void *module;      // on the GPU, or NULL
    uint64_t *digests; // for each form: of the GPU's results if there is a module, and else of replay's
    atomic_size_t differences, unspecified, twins, tried, agreeing;
};

// Scouts know neither tensor cores nor 8-bit floats.
static bool can_be_scouted(const struct form *form)
{
    return !strstr(form->text, "mma.") && !strstr(form->text, ".e4m3") && !strstr(form->text, ".e5m2");
}

static void try_form(size_t index, void *context)
{
    struct suite *suite = context;
    struct trial trial;
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "form%zu", index);
    struct kernel *kernel = suite->cubin ? program_machine_kernel(suite->cubin->program, name, NULL) : NULL;
    if (suite->cubin && !kernel)
        return;
    size_t differences = !trial_open(&trial, &suite->forms.items[index], name, suite->cases);
    if (suite->with_simd || form_is_collective(trial.form))
        differences += trial_compare_simd(&trial, suite->cases == RECORDED_CASES && !form_is_collective(trial.form));
    if (kernel) {
        bool has_twin = suite->with_twins && can_be_scouted(trial.form);
        differences += has_twin ? trial_compare_twin(&trial, kernel, suite->module) : 0;
        suite->twins += has_twin;
        differences += trial_compare_kernel(&trial, kernel);
    }
    suite->unspecified += trial_unspecified(&trial);
    if (suite->module) {
        trial.launch.module = suite->module;
        gpu_run(&trial.launch);
        differences += trial_compare(&trial, trial.launch.output, "the GPU");
    }
    suite->differences += differences;
    bool counts = !trial.form->unrecorded || trial_unspecified(&trial) < trial.count;
    suite->tried += counts;
    suite->agreeing += counts && !differences;
    suite->digests[index] = trial_digest(&trial, suite->module ? trial.launch.output : trial.results);
    trial_close(&trial);
}

static void write_forms(struct suite *suite, FILE *out)
{
    fputs(form_header(suite->forms.items), out);
    for (size_t i = 0; i < suite->forms.count; i++)
        fputs(form_kernel(&suite->arena, &suite->forms.items[i], arena_format(&suite->arena, "form%zu", i)), out);
}

static void *load_forms(struct suite *suite)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    write_forms(suite, stream);
    fclose(stream);
    void *module = gpu_load(text);
    free(text);
    return module;
}

static void write_recording(struct suite *suite, const char *path, const char *gpu)
{
    const char *contents = arena_format(&suite->arena, "each form's results in %d cases", RECORDED_CASES);
    FILE *file = recording_create(path, contents, "record-conformance", gpu);
    for (size_t i = 0; i < suite->forms.count; i++)
        recording_add(file, suite->digests[i], suite->forms.items[i].text);
    fclose(file);
}

static void compare_recording(struct suite *suite, const char *path)
{
    struct recording recording;
    recording_read(&recording, path);
    for (size_t i = 0; i < suite->forms.count; i++) {
        if (recording_has(&recording, suite->digests[i], suite->forms.items[i].text))
            continue;
        printf("%s: %s has other results, or none; `make test-gpu` shows the cases\n", suite->forms.items[i].text,
               path);
        suite->differences++;
    }
    recording_release(&recording);
}

static bool run(struct suite *suite, const char *checked, const char *recorded)
{
    suite->cases = checked || recorded || suite->with_twins ? RECORDED_CASES : LIVE_CASES;
    suite->digests = arena_allocate(&suite->arena, suite->forms.count, sizeof *suite->digests);
    const char *against = checked ? checked : gpu_open();
    if (!checked)
        host_use_architecture(gpu_architecture());
    if (!checked)
        suite->module = suite->cubin ? gpu_load(suite->cubin->bytes) : load_forms(suite);
    in_parallel(suite->forms.count, try_form, suite);
    if (checked)
        compare_recording(suite, checked);
    if (recorded)
        write_recording(suite, recorded, against);
    printf("conformance: %zu forms as PTX%s against %s: %zu results compared, %zu unspecified, %zu mismatches\n",
           suite->tried, suite->cubin ? " and as machine code" : "", against,
           suite->tried * suite->cases - suite->unspecified, suite->unspecified, suite->differences);
    if (suite->twins)
        printf("conformance: %zu forms also as twins of their machine code\n", suite->twins);
    fflush(stdout);
    return (suite->cases == RECORDED_CASES || approximations_hold()) && !suite->differences;
}

static bool run_target(struct suite *suite)
{
    suite->cases = RECORDED_CASES;
    suite->digests = arena_allocate(&suite->arena, suite->forms.count, sizeof *suite->digests);
    host_use_architecture(suite->cubin->code.items[0].architecture);
    in_parallel(suite->forms.count, try_form, suite);
    printf("conformance: %zu of the %zu forms agree as PTX, as machine code and as twins\n", suite->agreeing,
           suite->tried);
    return suite->tried && !suite->differences;
}

int main(int argc, char **argv)
{
    const char *command = argc > 1 ? argv[1] : "";
    bool check = !strcmp(command, "check"), record = !strcmp(command, "record"), live = !strcmp(command, "gpu");
    bool all = !strcmp(command, "write-all"), write = all || !strcmp(command, "write"),
         twins = !strcmp(command, "twins"), passed = true;
    bool target = !strcmp(command, "target");
    int least = 2 + (check || record);
    if (!(check || record || live || write || twins || target) || argc < least + (twins || target) ||
        argc > least + (check || live || twins || target)) {
        fputs(usage, stderr);
        return 2;
    }
    struct suite suite = {.with_twins = check || twins || target, .with_simd = !target};
    struct code_file cubin;
    suite.forms = forms_list(&suite.arena, target || all);
    if (argc > least)
        code_file_open(suite.cubin = &cubin, argv[least]);
    if (write)
        write_forms(&suite, stdout);
    else if (target)
        passed = run_target(&suite);
    else
        passed = run(&suite, check ? argv[2] : NULL, record ? argv[2] : NULL);
    if (suite.cubin)
        code_file_close(suite.cubin);
    free(suite.forms.items);
    arena_release(&suite.arena);
    return !passed;
}
