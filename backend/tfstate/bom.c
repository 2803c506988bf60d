#include "backend/tfstate/bom.h"

#define BOM SPAN("\xef\xbb\xbf")

void bom_filter_finish(struct bom_filter *filter)
{
    if (!filter->decided && filter->matched > 0) {
        filter->take(filter->self, span_slice(BOM, 0, filter->matched));
    }
    filter->decided = true;
}

void bom_filter_add(struct bom_filter *filter, struct span bytes)
{
    while (!filter->decided && bytes.len > 0) {
        if (bytes.data[0] == BOM.data[filter->matched]) {
            bytes = span_slice(bytes, 1, SIZE_MAX);
            filter->decided = ++filter->matched == BOM.len;
            if (filter->decided && filter->drop != NULL) {
                filter->drop(filter->self, BOM);
            }
        } else {
            bom_filter_finish(filter);
        }
    }
    if (bytes.len > 0) {
        filter->take(filter->self, bytes);
    }
}
