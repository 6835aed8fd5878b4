// Names that outlast the objects they were read from.
#pragma once

// The one lasting copy of a text. NULL when there is no room for more. Any thread may call it.
const char *text_keep(const char *text);
