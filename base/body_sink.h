#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Takes a body as it arrives, and bounds it. */
struct body_sink {
    enum status (*add)(void *self, struct span bytes, struct error *err);
    enum status (*finish)(void *self, struct error *err);
    void (*free)(void *self);
    void *self;
};
