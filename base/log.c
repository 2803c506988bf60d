#include "base/log.h"

#include <stdarg.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

static const char *const level_names[] = {"info", "warning", "error"};

static void add_text_value(struct buf *line, const json_t *value)
{
    const char *text = json_string_value(value);
    SCOPED(buf) plain = {0};

    if (text != NULL && text[0] != '\0' && strpbrk(text, " \"\\=") == NULL) {
        buf_add_text(&plain, text);
    } else {
        doc_dump(value, &plain);
    }
    text_add_printable(line, buf_span(&plain));
}

void log_write(const struct log *log, enum log_level level, const char *event, json_t *fields)
{
    json_auto_t *owned = fields;
    SCOPED(buf) line = {0};

    if (log->stream == NULL) {
        return;
    }
    struct units_text time = units_time(clock_wall_ms(log->clock));
    if (log->json) {
        json_auto_t *all =
            json_pack("{ss ss ss}", "time", time.text, "level", level_names[level], "event", event);

        json_object_update_missing(all, owned);
        doc_dump(all, &line);
    } else {
        const char *key = NULL;
        json_t *value = NULL;

        buf_printf(&line, "%s %s %s", time.text, level_names[level], event);
        json_object_foreach (owned, key, value) {
            buf_printf(&line, " %s=", key);
            add_text_value(&line, value);
        }
    }
    buf_add_char(&line, '\n');
    fwrite(line.data, 1, line.len, log->stream);
    fflush(log->stream);
}

void log_message(const struct log *log, enum log_level level, const char *event, const char *format,
                 ...)
{
    char message[ERROR_MESSAGE_SIZE];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    log_write(log, level, event, json_pack("{so}", "message", doc_string(message)));
}
