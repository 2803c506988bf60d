/* A folder that `tfledger export` wrote. */
#pragma once

#include "migrate/source.h"

extern const struct source_driver source_exported;
