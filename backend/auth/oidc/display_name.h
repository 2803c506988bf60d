/* The name by which people know the subject of a JWT. */
#pragma once

#include "base/doc.h"

/* From the email, or else the name or the user name; to free, or NULL. People can often choose
 * these themselves, so one that could be read as an actor is passed over, or gets `issuer` added.
 */
char *display_name_of(const json_t *claims, const char *issuer);
