/* The index's tables. A file that was made from any other text is thrown away. */
#pragma once

extern const char index_schema[];
