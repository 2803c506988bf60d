#include "backend/workspaces/records.h"

CODEC_DEFINE(workspace_settings, WORKSPACE_SETTINGS_FIELDS)
CODEC_DEFINE(variable, VARIABLE_FIELDS)
CODEC_DEFINE(workspace_row, WORKSPACE_ROW_FIELDS)
CODEC_DEFINE(workspace_record, WORKSPACE_RECORD_FIELDS)
