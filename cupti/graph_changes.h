// Makes the program's changes to one node of an executable graph in its copy too.
#pragma once
#include "cupti/graph_copy.h"

// `name` is that of one of the cuGraphExec*Set* calls, and `to` is its third parameter. False when the change cannot
// be made, as that of a later driver's call.
bool graph_node_change(struct graph_node *node, const char *name, void *to);
