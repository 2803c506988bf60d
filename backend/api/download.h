/* Replies that unpack a stored body while they are sent. */
#pragma once

#include "backend/http/request.h"
#include "backend/journal/body.h"
#include "backend/tfstate/summary.h"

/* Answers 200 with the whole body. Fails as budget_reserve does. */
enum status download_whole(struct http_reply *reply, struct body *body, struct error *err);

/* The same with one part of it, between two texts. */
enum status download_part(struct http_reply *reply, struct span before, struct body *body,
                          struct tfstate_extent part, struct span after, struct error *err);
