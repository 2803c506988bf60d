#include "migrate/version_row.h"

CODEC_DEFINE(version_row, VERSION_ROW_FIELDS)

const char *version_row_written_at(const struct version_row *row)
{
    const char *time = row->original_time != NULL ? row->original_time : row->record.by.time;

    return time != NULL ? time : "";
}
