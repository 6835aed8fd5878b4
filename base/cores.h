// How many cores this process may run on.
#pragma once

unsigned core_count(void);
