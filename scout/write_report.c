// What a scout's thread does as it ends. Flags go into the ledger, in device memory, since a mask can raise one in
// every thread. Only the first thread with something to say writes to the host.
#include "scout/plan.h"

enum { FIRST_WITH_REDUX = 80 };
// A warp's sum of digests must fit a word, or it would depend on which lanes end together.
enum { DIGEST_SHIFT = 6 };

// Sets a note in the mailbox if the register is not zero. %a64 is the mailbox, and %c64 the ledger.
static void write_note(struct scout_plan *plan, enum scout_note note, const char *condition)
{
    size_t claim = offsetof(struct scout_ledger, claims) + note * sizeof(uint32_t);
    put(plan, "setp.eq.u32 %%p, %s, 0;\n@%%p bra noted%d", condition, note);
    put(plan, "ld.param.u32 %%c32, [orders + %zu]", offsetof(struct scout_orders, ticket));
    put(plan, "ld.global.u32 %%t32, [%%c64 + %zu];\nsetp.eq.u32 %%p, %%t32, %%c32;\n@%%p bra noted%d", claim, note);
    put(plan, "atom.global.exch.b32 %%t32, [%%c64 + %zu], %%c32;\nsetp.eq.u32 %%p, %%t32, %%c32;\n@%%p bra noted%d",
        claim, note);
    put(plan, "st.volatile.global.u32 [%%a64 + %zu], 1;\nmembar.sys",
        offsetof(struct scout_mailbox, notes) + note * sizeof(uint32_t));
    fprintf(plan->out, "noted%d:\n", note);
}

// Leaves the raised flags that are not muted in %r32, and the muted ones in %x32.
static void write_muting(struct scout_plan *plan, unsigned words)
{
    put(plan, "mov.b32 %%r32, 0;\nmov.b32 %%x32, 0");
    for (unsigned word = 0; word < words; word++) {
        put(plan, "ld.param.u32 %%t32, [orders + %zu]", offsetof(struct scout_orders, muted) + word * sizeof(uint32_t));
        put(plan, "and.b32 %%t32, %%flags%u, %%t32;\nor.b32 %%x32, %%x32, %%t32", word);
        put(plan, "xor.b32 %%flags%u, %%flags%u, %%t32;\nor.b32 %%r32, %%r32, %%flags%u", word, word, word);
    }
}

// Adds a digest of the thread and its trail to the tally of block %a32.
static void write_tally(struct scout_plan *plan)
{
    put(plan, "mov.u32 %%d32, %%trail");
    static const char *const places[] = {"%a32", "%tid.x", "%tid.y", "%tid.z"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        put(plan,
            "mov.u32 %%t32, %s;\nadd.u32 %%d32, %%d32, %%t32;\nmul.lo.u32 %%d32, %%d32, %u;\n"
            "shr.u32 %%t32, %%d32, 15;\nxor.b32 %%d32, %%d32, %%t32",
            places[i], odd_factor(i));
    put(plan, "shr.u32 %%d32, %%d32, %d;\nor.b32 %%d32, %%d32, 1", DIGEST_SHIFT);
    if (plan->request->architecture >= FIRST_WITH_REDUX)
        put(plan, "activemask.b32 %%c32;\nredux.sync.add.u32 %%d32, %%d32, %%c32;\nmov.u32 %%b32, %%lanemask_lt;\n"
                  "and.b32 %%b32, %%b32, %%c32;\nsetp.ne.u32 %%p, %%b32, 0;\n@%%p bra tallied");
    put(plan, "rem.u32 %%t32, %%a32, %d;\nmad.wide.u32 %%t64, %%t32, %zu, %%c64", SCOUT_TALLIES,
        sizeof(struct scout_tally));
    put(plan, "cvt.u64.u32 %%d64, %%d32;\nred.global.add.u64 [%%t64 + %zu], %%d64",
        offsetof(struct scout_ledger, tallies[0].sum));
    put(plan, "mul.wide.u32 %%d64, %%d32, %%a32;\nred.global.add.u64 [%%t64 + %zu], %%d64",
        offsetof(struct scout_ledger, tallies[0].moment));
    fputs("tallied:\n", plan->out);
}

static void write_flags(struct scout_plan *plan, unsigned words)
{
    put(plan, "mov.u32 %%a32, %%ctaid.z;\nmov.u32 %%b32, %%nctaid.y;\nmov.u32 %%c32, %%ctaid.y;\n"
              "mad.lo.u32 %%a32, %%a32, %%b32, %%c32");
    put(plan, "mov.u32 %%b32, %%nctaid.x;\nmov.u32 %%c32, %%ctaid.x;\nmad.lo.u32 %%a32, %%a32, %%b32, %%c32");
    write_tally(plan);
    put(plan, "add.u32 %%a32, %%a32, 1");
    for (unsigned word = 0; word < words; word++) {
        put(plan, "word%u: setp.eq.u32 %%p, %%flags%u, 0;\n@%%p bra word%u", word, word, word + 1);
        put(plan, "bfind.u32 %%t32, %%flags%u;\nshl.b32 %%b32, 1, %%t32;\nxor.b32 %%flags%u, %%flags%u, %%b32", word,
            word, word);
        size_t offset = offsetof(struct scout_ledger, blocks) + sizeof(uint32_t) * 32 * word;
        put(plan, "mad.wide.u32 %%t64, %%t32, 4, %%c64;\nld.global.u32 %%t32, [%%t64 + %zu]", offset);
        put(plan, "setp.eq.u32 %%p, %%t32, 0;\n@%%p st.global.u32 [%%t64 + %zu], %%a32;\nbra word%u", offset, word);
    }
    fprintf(plan->out, "word%u:\n", words);
}

static void write_notes(struct scout_plan *plan)
{
    unsigned words = (plan->scout.flag_count + 31) / 32;
    put(plan, "mov.b32 %%r32, %%stale");
    for (unsigned word = 0; word < words; word++)
        put(plan, "or.b32 %%r32, %%r32, %%flags%u", word);
    put(plan, "setp.eq.u32 %%p, %%r32, 0;\n@%%p bra count");
    put(plan, "ld.param.u64 %%c64, [orders + %zu]", offsetof(struct scout_orders, ledger));
    write_muting(plan, words);
    write_note(plan, NOTE_MUTED, "%x32");
    write_note(plan, NOTE_STALE, "%stale");
    put(plan, "setp.eq.u32 %%p, %%r32, 0;\n@%%p bra count");
    write_flags(plan, words);
    write_note(plan, NOTE_RAISED, "%r32");
}

// Threads count themselves out, a warp at a time, and the last one says so. Any notes have reached the host by then.
static void write_completion(struct scout_plan *plan)
{
    put(plan, "count: ld.param.u32 %%d32, [orders + %zu];\nsetp.eq.u32 %%p, %%d32, 0;\n@%%p exit",
        offsetof(struct scout_orders, threads));
    put(plan, "activemask.b32 %%a32;\nmov.u32 %%b32, %%lanemask_lt;\nand.b32 %%b32, %%a32, %%b32;\nsetp.ne.u32 %%p, "
              "%%b32, 0;\n@%%p exit");
    put(plan, "ld.param.u32 %%c32, [orders + %zu];\nmov.u64 %%b64, finished;\nmad.wide.u32 %%b64, %%c32, 4, %%b64",
        offsetof(struct scout_orders, mailbox_index));
    put(plan, "popc.b32 %%a32, %%a32;\natom.global.add.u32 %%b32, [%%b64], %%a32;\nadd.u32 %%b32, %%b32, "
              "%%a32;\nsetp.ne.u32 %%p, %%b32, %%d32;\n@%%p exit");
    put(plan, "st.global.u32 [%%b64], 0;\nld.param.u32 %%c32, [orders + %zu]", offsetof(struct scout_orders, ticket));
    put(plan, "membar.gl;\nst.volatile.global.u32 [%%a64 + %zu], %%c32;\nexit", offsetof(struct scout_mailbox, done));
}

void write_report(struct scout_plan *plan)
{
    put(plan, "ld.param.u64 %%a64, [orders + %zu]", offsetof(struct scout_orders, mailbox));
    if (!plan->request->keeps_stores)
        write_notes(plan);
    write_completion(plan);
}
