// The commands that only fpwatch starts. Each gets its own name as argv[0] and returns the exit status.
#pragma once

// Checks a watched program's events until it ends.
int engine_command(int argc, char **argv);
// Ends a job whose leader has no engine.
int conclude_command(int argc, char **argv);
// Runs one recorded launch on a GPU.
int repeat_command(int argc, char **argv);
// Compiles scouts for an engine, into the driver's cache.
int precompile_command(int argc, char **argv);
