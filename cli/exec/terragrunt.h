/* Terragrunt runs the client in a copy of a unit, in its cache. This finds the unit. */
#pragma once

/* The unit's folder if `folder` is in such a cache, and otherwise `folder`; to free. NULL if it is
 * in a cache, but the unit is neither beside that nor in the repository of the working folder.
 * `folder` is absolute, and has no links. */
char *terragrunt_unit_of(const char *folder);
