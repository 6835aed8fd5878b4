// A driver call's names, from the framework that makes it or from the graph node that it replays.
#include "interpose/python_frames.h"
#include "interpose/work.h"

#include <stdio.h>

static struct work work_of_call(bool captured)
{
    struct xla_place xla = xla_place_now();
    return xla.module ? (struct work){.xla = xla} : torch_work(captured);
}

bool names_are_capturable(void)
{
    struct python_frame frame;
    return torch_steps(&(uint64_t){0}) || xla_place_now().thunk || frame_first(0, &frame);
}

void names_capture(struct graph_key key)
{
    captures_add(key, work_of_call(true));
}

static void describe_line(struct wire_script *script, const char *file, uint32_t line)
{
    snprintf(script->file, sizeof script->file, "%s", file ? file : "");
    script->line = file ? line : 0;
}

void names_describe(struct wire_names *names)
{
    struct work work;
    torch_attach();
    names->has_step = torch_steps(&names->step);
    if (!captures_replayed_work(&work))
        work = names->has_step ? work_of_call(false) : (struct work){.xla = xla_place_now()};
    names->operation = work.operation;
    names->in_layer = work.place.in_layer;
    names->graph = work.graph;
    names->forward_graph = work.forward_graph;
    names->graph_line = work.graph_line;
    names->fusion = xla_fusion_at(work.xla);
    snprintf(names->op, sizeof names->op, "%s", work.op ? work.op : "");
    snprintf(names->module, sizeof names->module, "%s", work.place.module ? work.place.module : "");
    describe_line(&names->origin, work.is_elsewhere ? work.place.file : NULL, work.place.line);
    describe_line(&names->package, work.place.package_file, work.place.package_line);
}
