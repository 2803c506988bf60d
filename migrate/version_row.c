#include "migrate/version_row.h"

CODEC_DEFINE(version_row, VERSION_ROW_FIELDS)
