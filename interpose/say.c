// The preloaded half's one way to speak.
#include "interpose/say.h"
#include "interpose/host.h"
#include "interpose/member.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static _Atomic pid_t gap_in;
static bool about_to_conclude;
static char left_gap[GAP_TEXT_SIZE] = "no engine could be started to write the report";

// Bypasses stdio, whose locks and buffers are the program's.
void say(const char *format, ...)
{
    char line[1024] = "fpwatch: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ')
            line[length] = '?';
    line[length] = '\n';
    int terminal = member_terminal();
    ssize_t written = write(terminal < 0 ? STDERR_FILENO : terminal, line, length + 1);
    (void)written; // there is nowhere else to report it
}

void report_gap(const char *format, ...)
{
    char gap[GAP_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(gap, sizeof gap, format, arguments);
    va_end(arguments);
    if (link_is_up() && link_send(MESSAGE_GAP, &(struct iovec){gap, strlen(gap)}, 1))
        return;
    gap_in = getpid();
    if (!member_leave_note(gap) || (member_terminal() >= 0 && !about_to_conclude))
        say("incomplete: %s", gap);
    else if (about_to_conclude)
        memcpy(left_gap, gap, sizeof gap);
}

void leave_gaps_to_conclusion(void)
{
    about_to_conclude = true;
}

void say_gap_of_no_conclusion(void)
{
    say("incomplete: %s", left_gap);
}

bool has_unheard_gap(void)
{
    return gap_in == getpid();
}
