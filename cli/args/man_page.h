/* The man page, in roff. */
#pragma once

#include "base/buf.h"

void man_page_add(struct buf *out);
