/* Chooses the driver for the SOURCE that a user gives. */
#pragma once

#include "migrate/source.h"

/* ST_INVALID: no driver takes `text`, or it is wrong. */
enum status source_open(struct source *source, const char *text,
                        const struct source_options *options, struct error *err);
