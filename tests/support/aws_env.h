/* Keeps a test away from the AWS settings of whoever runs it, and from every default address. */
#pragma once

/* Removes all AWS_* variables. Then turns off the shared files and instance metadata, and sends
 * S3 and STS to `endpoint`, which must be on loopback. NULL stands for a port that is closed. */
void aws_env_reset(const char *endpoint);

/* NULL unsets. */
void aws_env_set(const char *name, const char *value);

/* Puts `text` in a file in `folder`, the same one each time, and points the variable at it. */
void aws_env_set_file(const char *name, const char *folder, const char *text);
