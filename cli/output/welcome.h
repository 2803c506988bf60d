/* What a server prints once it listens: how to point a client at it. */
#pragma once

#include "server/daemon.h"

daemon_welcome welcome_print;
