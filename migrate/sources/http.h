/* One state on any http backend, with its older serials if that is GitLab. */
#pragma once

#include "migrate/source.h"

extern const struct source_driver source_http;
