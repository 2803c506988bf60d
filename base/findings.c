#include "base/findings.h"

#include <stdarg.h>

#include "base/mem.h"

void findings_add(struct findings *findings, enum finding_level level, const char *check,
                  const char *remedy, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *message = mem_vprintf(format, args);
    va_end(args);
    findings->items = mem_resize(findings->items, findings->count + 1, sizeof(struct finding));
    findings->items[findings->count++] =
        (struct finding){level, check, message, mem_strdup(remedy)};
}

void findings_release(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->items[i].message);
        free(findings->items[i].remedy);
    }
    free(findings->items);
    *findings = (struct findings){0};
}
