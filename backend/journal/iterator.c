#include "backend/journal/iterator.h"

#include "base/parallel.h"

struct journal_iterator journal_forwards(struct journals *journals, const char *journal,
                                         int64_t first, int64_t last, struct error *err)
{
    return (struct journal_iterator){.batch_size = JOURNAL_BATCH_MAX,
                                     .journals = journals,
                                     .journal = mem_strdup(journal),
                                     .err = err,
                                     .next = first,
                                     .left = last - first + 1};
}

struct journal_iterator journal_backwards(struct journals *journals, const char *journal,
                                          int64_t last, int64_t first, struct error *err)
{
    struct journal_iterator iterator = journal_forwards(journals, journal, first, last, err);

    iterator.next = last;
    iterator.backwards = true;
    return iterator;
}

static void drop_batch(struct journal_iterator *iterator)
{
    for (size_t i = 0; i < iterator->count; i++) {
        entry_release(&iterator->batch[i]);
    }
    free(iterator->batch);
    iterator->batch = NULL;
    iterator->count = iterator->given = 0;
}

void journal_iterator_release(struct journal_iterator *iterator)
{
    drop_batch(iterator);
    free(iterator->journal);
}

static int64_t number_at(const struct journal_iterator *iterator, size_t index)
{
    return iterator->next + (iterator->backwards ? -(int64_t)index : (int64_t)index);
}

static enum status read_into_batch(void *self, size_t index, struct error *err)
{
    struct journal_iterator *iterator = self;

    return journal_read(iterator->journals, iterator->journal, number_at(iterator, index),
                        &iterator->batch[index], err);
}

static void fetch_batch(struct journal_iterator *iterator)
{
    size_t size = iterator->batch_size;

    drop_batch(iterator);
    iterator->count = iterator->left < (int64_t)size ? (size_t)iterator->left : size;
    iterator->batch = mem_alloc(iterator->count * sizeof(*iterator->batch));
    iterator->status = parallel_for(iterator->count, read_into_batch, iterator, iterator->err);
    iterator->next = number_at(iterator, iterator->count);
    iterator->left -= (int64_t)iterator->count;
    iterator->batch_size = size * 10 < JOURNAL_BATCH_MAX ? size * 10 : JOURNAL_BATCH_MAX;
}

struct entry *journal_next(struct journal_iterator *iterator)
{
    if (iterator->status == ST_OK && iterator->given == iterator->count && iterator->left > 0) {
        fetch_batch(iterator);
    }
    return iterator->status == ST_OK && iterator->given < iterator->count
               ? &iterator->batch[iterator->given++]
               : NULL;
}
