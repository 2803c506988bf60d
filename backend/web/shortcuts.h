/* The paths to which Terraform and OpenTofu send people, and the views that they stand for. */
#pragma once

#include "backend/http/request.h"

/* False if the path is none of them. The link is relative, so it keeps a proxy's prefix, and all
 * that it takes from the request comes after the '#'. */
bool shortcut_add_link(struct buf *link, const struct http_request *request);
