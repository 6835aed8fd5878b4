// A process's open descriptors. closefrom() would need glibc 2.34.
#pragma once

// Visits each from `first` on, and may close it. Safe between fork() and exec().
void each_descriptor(int first, void (*visit)(int descriptor, void *context), void *context);
void close_descriptors(int first);
