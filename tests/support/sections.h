/* Settings with sections, from the text of a file. */
#pragma once

#include "settings/settings.h"

/* Initialises `settings`, which the caller releases, and asserts that the text loads. */
void sections_load(struct settings *settings, const char *text);
