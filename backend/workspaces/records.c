#include "backend/workspaces/records.h"

#include "base/text.h"

CODEC_DEFINE(workspace_settings, WORKSPACE_SETTINGS_FIELDS)
CODEC_DEFINE(variable, VARIABLE_FIELDS)
CODEC_DEFINE(workspace_row, WORKSPACE_ROW_FIELDS)
CODEC_DEFINE(workspace_record, WORKSPACE_RECORD_FIELDS)

bool workspace_name_fits(const char *name)
{
    return text_count(name, '/') == 1;
}
