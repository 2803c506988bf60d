/* Looking for a secret in one body. */
#pragma once

#include "backend/journal/body.h"
#include "base/text_finder.h"

/* These add to the finder's stream. */
void inspect_plain(struct text_finder *finder, struct body *body);
void inspect_json(struct text_finder *finder, const json_t *value);

/* Also looks into gzip, tar and zip, and into those inside them, as a configuration and a saved
 * plan are. False if some part could not be unpacked, or unpacks to too much. */
bool inspect_archive(struct text_finder *finder, struct body *body);
