#include "engine/playback.h"
#include "engine/progress.h"
#include "report/outcome.h"

const char *playback_run(struct playback *playback, unsigned threads, bool machine_code, struct report *report)
{
    struct record record;
    playback->reader = capture_open(playback->file.bytes, playback->file.size);
    if (!capture_read(playback->reader, &record))
        return capture_problem(playback->reader);
    playback->run = record.run;
    struct session *session = playback->session = session_create((struct session_options){
        true, record.run.all_blocks, threads, machine_code, playback->traced, playback->digits});
    while (capture_read(playback->reader, &record)) {
        switch (record.type) {
        case RECORD_LAUNCH:
            progress_show(&record.launch);
            session_launch(session, &record.launch, record.snapshot);
            break;
        case RECORD_SKIP:
            if (record.count)
                session_skip(session, &record.launch, record.count);
            if (record.timed.launches)
                session_time(session, &record.launch, record.timed);
            break;
        case RECORD_TRANSFER: session_transfer(session, &record.transfer, record.snapshot); break;
        case RECORD_TENSOR: session_tensor(session, &record.tensor); break;
        case RECORD_UNLOAD: session_unload(session, record.module.id); break;
        case RECORD_EXCERPT:
            sources_put(&report->sources, record.excerpt.file, record.excerpt.line, record.excerpt.text);
            break;
        case RECORD_GAP: report_add_gap(report, record.gap); break;
        default: break;
        }
    }
    progress_end();
    session_finish(session);
    return capture_problem(playback->reader);
}

void playback_release(struct playback *playback)
{
    if (playback->session)
        session_free(playback->session);
    capture_close(playback->reader);
}
