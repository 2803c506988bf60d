#include "backend/ledger/guard/binding.h"

#include "backend/ledger/states.h"
#include "base/text.h"

struct binding binding_in_force(const struct safeguards *safeguards, const struct name *name,
                                const struct entry *head)
{
    struct binding carried = version_of(head).binding;
    struct safeguard bind = safeguards_find(safeguards, KIND_BIND, name->text);
    bool overrules = bind.json != NULL && !text_equals(bind.by.write_id, carried.safeguard);
    const char *stack = overrules ? bind.stack : carried.stack;

    return (struct binding){.stack = state_is_live(head) ? stack : NULL,
                            .safeguard = overrules ? bind.by.write_id : carried.safeguard};
}

struct binding binding_after_write(struct ledger *ledger, const struct name *name,
                                   const struct entry *head, const char *stack,
                                   struct safeguards *safeguards)
{
    if (stack != NULL) {
        safeguards_peek(ledger, name, safeguards);
    }
    struct binding binding = binding_in_force(safeguards, name, head);

    if (stack == NULL || stacks_are_same(binding.stack, stack)) {
        return binding;
    }
    /* The lock may have been granted by a node that knew of a later `bind`. A failure must not cost
     * the write, and a `bind` that this version misses overrules it. */
    struct error ignored;
    safeguards_read(ledger, name, safeguards, &ignored);
    binding = binding_in_force(safeguards, name, head);
    binding.stack = binding.stack != NULL ? binding.stack : stack;
    return binding;
}
