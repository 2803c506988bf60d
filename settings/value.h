/* Checks the value of a setting, or of a key in a section, by its kind. */
#pragma once

#include "base/ini_file.h"
#include "settings/settings.h"

/* As settings_set, for any `value`. */
enum status setting_take_text(const struct setting *setting, enum setting_source source,
                              const char *text, struct setting_value *value, struct error *err);

/* The same for a line of the file. Its message names the setting. */
enum status setting_take_entry(const struct setting *setting, const struct ini_entry *entry,
                               struct setting_value *value, struct error *err);
