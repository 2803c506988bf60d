/* The man page, drawn from the tables of commands and settings. */
#pragma once

#include "base/buf.h"

void manual_add(struct buf *out);
