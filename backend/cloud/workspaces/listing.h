/* The lists of an organization. They show only what the caller may see. */
#pragma once

#include "backend/api/exchange.h"

handler listing_workspaces;
handler listing_projects;
