/* States with resources, on a test's site. */
#pragma once

#include "tests/support/site.h"

#define SITE_PASSWORD "marker-password"

/* Posts the next state to `target`, and asserts that it is taken. `resources` is a list such as
 * "a=i-1 b=i-2+x": the name of an aws_instance, its id, and perhaps something else that it holds.
 * Each also has the ARN arn:ID, SITE_PASSWORD, and the name hidden-ID, which is marked sensitive.
 * One whose name starts with m is in module.m. */
void site_put_resources(struct site *site, const char *target, const char *resources);

/* The same, with a state that OpenTofu encrypted. */
void site_put_opaque(struct site *site, const char *target);
