#include "server/node.h"

void node_init(struct node *node, struct node_options options)
{
    node->ledger = ledger_new(&options.ledger);

    options.index.ledger = node->ledger;
    node->index = options.api.locks_only ? NULL : index_new(&options.index);

    options.auth.journals = ledger_journals(node->ledger);
    options.auth.clock = options.ledger.clock;
    node->auth = auth_new(&options.auth);

    options.cloud.ledger = node->ledger;
    options.cloud.auth = node->auth;
    options.cloud.log = options.api.log;
    node->cloud = cloud_new(&options.cloud);

    options.api.ledger = node->ledger;
    options.api.index = node->index;
    options.api.auth = node->auth;
    options.api.tables = cloud_route_tables;
    options.api.tables_self = node->cloud;
    node->api = api_new(&options.api);
}

bool node_release(struct node *node)
{
    bool store_is_idle = index_free(node->index);

    if (node->api != NULL) {
        api_free(node->api);
        cloud_free(node->cloud);
        auth_free(node->auth);
        ledger_free(store_is_idle ? node->ledger : NULL);
    }
    *node = (struct node){0};
    return store_is_idle;
}
