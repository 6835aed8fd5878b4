// Starts the program `fpwatch` from inside the watched one, without that noticing.
#pragma once
#include "event/wire.h"

#include <limits.h>

// It is beside the library in a build folder, and in ../bin once installed.
bool spawn_find_engine(const char *library, char path[PATH_MAX]);
// Runs `fpwatch COMMAND` with the arguments of watched_read(), and with those of the descriptors that are not 0 from
// WIRE_EVENTS_FD on. Returns 0 or an errno. It takes no lock, since a program may end in a signal handler.
int spawn_engine(char *path, char *command, const int descriptors[WIRE_FD_END]);
