#include "backend/cloud/internal.h"

const struct door *const cloud_doors[] = {
    &discovery_door,
    NULL,
};

struct cloud *cloud_new(const struct cloud_options *options)
{
    struct cloud *cloud = mem_alloc(sizeof(*cloud));

    cloud->options = *options;
    return cloud;
}

void cloud_free(struct cloud *cloud)
{
    free(cloud);
}
