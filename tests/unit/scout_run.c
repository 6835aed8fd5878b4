#include "tests/unit/scout_run.h"
#include "kernel/program.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const uint64_t BUDGET = UINT64_C(1) << 32;
enum { TICKET = 77 };

void replay_launch(const struct kernel *kernel, const struct launch *launch, struct snapshot *snapshot,
                   struct observer *observer, struct replay *replay)
{
    replay_run(&(struct replay_request){kernel, launch, snapshot, NULL, launch_block_count(launch), BUDGET,
                                        .observer = observer, .threads = 1},
               replay);
}

struct scout_mailbox replay_scout(const struct scout *scout, struct launch launch, struct snapshot *snapshot,
                                  uint32_t muted, struct observer *observer, struct replay *replay)
{
    struct program *program = program_open(
        &(struct code){.kind = CODE_PTX, .architecture = 90, .bytes = scout->text, .size = strlen(scout->text)}, 1);
    struct kernel *kernel = program_kernel(program, SCOUT_NAME);
    struct scout_orders orders = {
        MAILBOX, 1, TICKET,
        .threads = scout->may_stop ? 0 : (uint32_t)(launch_block_count(&launch) * launch_block_threads(&launch)),
        .ledger = MAILBOX + offsetof(struct scout_mailbox, ledger)};
    memset(orders.muted, (int)muted, sizeof orders.muted);
    memcpy(orders.symbols, scout->symbols, sizeof orders.symbols);
    uint32_t offset = scout_orders_offset((uint32_t)launch.parameters_size);
    uint8_t *parameters = allocate(offset + sizeof orders, 1);
    memcpy(parameters, launch.parameters, launch.parameters_size);
    memcpy(parameters + offset, &orders, sizeof orders);
    launch.parameters = parameters;
    launch.parameters_size = offset + sizeof orders;
    launch.dynamic_shared_size += scout->shared_size;
    snapshot_put_allocation(snapshot, (struct allocation){MAILBOX, PAGE_BYTES, true});
    snapshot_put_before(snapshot, MAILBOX, (uint8_t[PAGE_BYTES]){0});
    cr_assert_null(kernel_obstacle(kernel), "%s: %s", launch.kernel, kernel_obstacle(kernel));
    replay_launch(kernel, &launch, snapshot, observer, replay);
    cr_expect_eq(replay->ending, ENDING_FINISHED, "%s: %s", launch.kernel, replay->problem);
    struct scout_mailbox mailbox = {0};
    const struct page *page = table_get(&replay->written.pages, MAILBOX);
    if (page)
        memcpy(&mailbox, page->bytes, sizeof mailbox);
    cr_expect_eq(mailbox.done, orders.threads ? TICKET : 0, "%s", launch.kernel);
    free(parameters);
    kernel_free(kernel);
    program_close(program);
    return mailbox;
}

void keep_text(const struct scout *scout)
{
    const char *folder = getenv("FPWATCH_TEST_SCOUTS");
    char path[4096];
    snprintf(path, sizeof path, "%s/%016llx.ptx", folder ? folder : "", (unsigned long long)hash_text(scout->text));
    FILE *file = folder ? fopen(path, "w") : NULL;
    if (file) {
        fputs(scout->text, file);
        fclose(file);
    }
}
