/* Calls an application inside this process, with no socket. */
#pragma once

#include "backend/http/request.h"
#include "base/http_client.h"

/* Like http_client_call, but `call->url` is only the path and the query. */
enum status http_local_call(struct http_app app, const struct http_call *call,
                            struct http_answer *answer, struct error *err);
