/* The life of a server process. */
#pragma once

#include "base/settings.h"

/* Serves until SIGTERM or SIGINT, and then finishes the requests in flight. SIGHUP reloads the
 * certificates. */
enum status daemon_run(const struct settings *settings, bool locks_only, struct error *err);
