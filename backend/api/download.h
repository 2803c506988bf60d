/* Replies that unpack a stored body while they are sent. */
#pragma once

#include "backend/http/request.h"
#include "backend/journal/body.h"
#include "backend/tfstate/summary.h"

/* Answers 200 with the whole body. */
void download_whole(struct http_reply *reply, struct body *body);

/* Answers 200 with one part of it, between two texts. */
void download_part(struct http_reply *reply, struct span before, struct body *body,
                   struct tfstate_extent part, struct span after);

/* A download that is begun while the store is still asked whether its body is the one to send.
 * A large body is unpacked ahead meanwhile. */
struct download_guess {
    const struct body *body;
    struct download *download; /* Holds a share of the body. */
};

/* `likely` may be NULL. */
void download_guess_init(struct download_guess *guess, struct body *likely);
void download_guess_release(struct download_guess *guess);

/* Answers 200 with the whole of `body`, and uses up the guess, right or wrong. */
void download_guessed(struct http_reply *reply, struct body *body, struct download_guess *guess);
