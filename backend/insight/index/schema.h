/* The index's tables. A file that was made from any other text is thrown away. */
#pragma once

extern const char index_schema[];

/* Run on a file that is opened again: the node may have more memory this time. */
extern const char index_retry_too_large[];
