#include "tests/support/source_probe.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/units.h"
#include "tests/support/aws_env.h"
#include "tests/support/scratch.h"

int probe_setup(void **state)
{
    struct probe *probe = mem_alloc(sizeof(*probe));

    aws_env_reset(NULL);
    probe->folder = scratch_new_in_memory();
    fake_clock_init(&probe->time);
    settings_init(&probe->settings);
    probe->options = (struct source_options){
        .settings = &probe->settings, .clock = &probe->time.clock, .stop = &probe->stop};
    *state = probe;
    return 0;
}

int probe_teardown(void **state)
{
    struct probe *probe = *state;

    for (size_t i = 0; i < COUNT_OF(probe->mocks); i++) {
        mock_http_stop(probe->mocks[i]);
    }
    scratch_free(probe->folder);
    settings_release(&probe->settings);
    buf_release(&probe->told);
    buf_release(&probe->details);
    free(probe);
    return 0;
}

static enum status tell_versions(struct probe *probe, const struct source *source,
                                 const struct source_state *state)
{
    SCOPED(source_versions) versions = {0};
    enum status status = source->driver->versions(source->self, state, &versions, &probe->err);

    for (size_t i = 0; status == ST_OK && i < versions.count; i++) {
        const struct source_version *version = &versions.items[i];

        buf_printf(&probe->details, "%s %s %s\n", version->id, units_time(version->time_ms).text,
                   version->actor != NULL ? version->actor : "-");
        buf_add_text(&probe->told, version->deleted ? " (deleted)" : " ");
        if (!version->deleted) {
            SCOPED(buf) bytes = {0};

            status = source->driver->read(source->self, state, version, &bytes, &probe->err);
            buf_add(&probe->told, status == ST_OK ? buf_span(&bytes) : SPAN(""));
        }
        if (status == ST_ABSENT || status == ST_DAMAGED) {
            buf_add_text(&probe->told, "(gone)");
            status = ST_OK;
        }
    }
    return status;
}

static void tell_state(struct probe *probe, const struct source *source,
                       const struct source_state *state)
{
    buf_printf(&probe->details, "%s\n", state->origin);
    buf_add_text(&probe->told, state->name);
    if (state->workspace != NULL) {
        buf_printf(&probe->told, "[%s]", state->workspace);
    }
    buf_add_char(&probe->told, ':');
    if (state->passed_over != NULL) {
        buf_printf(&probe->told, " passed over: %s\n", state->passed_over);
        return;
    }
    enum status status = state->left != NULL ? error_set(&probe->err, ST_LOCKED, "%s", state->left)
                                             : tell_versions(probe, source, state);
    if (status != ST_OK) {
        buf_printf(&probe->told, " %s: %s", status == ST_LOCKED ? "left" : "failed",
                   probe->err.message);
    }
    buf_add_char(&probe->told, '\n');
}

const char *probe_read(struct probe *probe, const char *format, ...)
{
    SCOPED(source) source = {0};
    SCOPED(source_states) states = {0};
    char text[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    buf_release(&probe->told);
    buf_release(&probe->details);
    if (source_open(&source, text, &probe->options, &probe->err) != ST_OK ||
        source.driver->states(source.self, &states, &probe->err) != ST_OK) {
        buf_printf(&probe->told, "failed: %s\n", probe->err.message);
        return buf_text(&probe->told);
    }
    for (size_t i = 0; i < states.count; i++) {
        tell_state(probe, &source, &states.items[i]);
    }
    return buf_text(&probe->told);
}
