#include "base/findings.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/mem.h"

void findings_add(struct findings *findings, enum finding_level level, const char *check,
                  const char *remedy, const char *format, ...)
{
    char *message = NULL;
    va_list args;

    va_start(args, format);
    int len = vasprintf(&message, format, args);
    va_end(args);
    findings->items = mem_resize(findings->items, findings->count + 1, sizeof(struct finding));
    findings->items[findings->count++] =
        (struct finding){level, check, mem_check(len < 0 ? NULL : message), mem_strdup(remedy)};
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
