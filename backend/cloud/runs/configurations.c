/* The upload that comes before a client's run. */
#include "backend/cloud/jsonapi.h"
#include "backend/cloud/runs/internal.h"

/* `secret` is NULL for all but the request that made the configuration. */
static enum status reply_configuration(struct exchange *exchange,
                                       const struct configuration *configuration,
                                       const struct run_secret *secret)
{
    struct cloud_id id = cloud_id_of("cv", configuration->number, &exchange->name);
    SCOPED_FREE char *url =
        secret == NULL ? NULL : resource_secret_url(exchange, UPLOADS, id.text, secret);
    json_t *attributes =
        json_pack("{ss sb sb ss*}", "status", configuration->upload != 0 ? "uploaded" : "pending",
                  "speculative", configuration->speculative, "provisional",
                  configuration->provisional, "upload-url", url);

    return jsonapi_reply(exchange, secret == NULL ? 200 : 201,
                         jsonapi_resource("configuration-versions", id.text, attributes));
}

enum status client_add_configuration(struct exchange *exchange, struct error *err)
{
    struct configuration configuration = {0};
    struct run_secret secret;
    bool starts_run = false;
    const struct parameter attributes[] = {
        {"speculative", .flag = &configuration.speculative},
        {"provisional", .flag = &configuration.provisional},
        {"auto-queue-runs", .flag = &starts_run},
    };

    if (parameters_read(jsonapi_attributes(exchange), attributes, COUNT_OF(attributes), err) !=
        ST_OK) {
        return ST_INVALID;
    }
    if (starts_run) {
        return error_set(err, ST_INVALID,
                         "an upload starts no run here. Set auto-queue-runs to false, and create "
                         "the run after the upload");
    }
    enum status status = runs_add_configuration(exchange->options->runs, &exchange->name,
                                                &exchange->actor, &configuration, &secret, err);
    return status == ST_OK ? reply_configuration(exchange, &configuration, &secret) : status;
}

enum status client_get_configuration(struct exchange *exchange, struct error *err)
{
    struct configuration configuration;
    enum status status = runs_get_configuration(exchange->options->runs, &exchange->name,
                                                exchange->id_number, &configuration, err);

    return status == ST_OK ? reply_configuration(exchange, &configuration, NULL) : status;
}

enum status client_open_upload(struct exchange *exchange, struct error *err)
{
    return runs_open_upload(exchange->options->runs, &exchange->name, exchange->id_number,
                            exchange->secret, &exchange->sink, err);
}

enum status client_end_upload(struct exchange *exchange, struct error *err)
{
    (void)err;
    return jsonapi_reply_empty(exchange, 200);
}
