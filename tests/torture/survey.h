/* Records what the server holds once the clients and the faults have ended. */
#pragma once

#include "tests/torture/run.h"

/* Kills the nodes and empties Redis first, so that only the store can answer. */
enum status survey_take(struct run *run, struct error *err);
