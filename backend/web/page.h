/* The page, served in front of another application. */
#pragma once

#include "backend/http/request.h"

/* Answers GET and HEAD of the page's files under /page/, and of / and the shortcuts if the
 * caller accepts HTML. `behind`, which is borrowed, gets every request, so that it logs these too
 * and answers the rest.
 */
struct http_app page_app(struct http_app *behind);
