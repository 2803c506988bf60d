/* A tree of working folders, as the local backend left them. Claims any SOURCE that is no URL. */
#pragma once

#include "migrate/source.h"

extern const struct source_driver source_folder;
