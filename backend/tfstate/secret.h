/* The one rule for what is secret. Diff, search, the index, the page, run logs and plans all follow
 * it. It never applies to a state's body or to /outputs. A value is secret if:
 *
 * 1. The state or the plan marks it as sensitive.
 * 2. It contains a secret text, also behind JSON escapes. Those are the marked values of 8 bytes or
 *    more, from anywhere in the states at hand, and what is or was a sensitive variable.
 * 3. It is a string under a name such as `password`, or under the name of a marked attribute of its
 *    instance, which is how providers keep unmarked copies.
 *
 * `struct marks` (secret_marks.c) tells 1 and 3, and `struct secrets` (secret.c) tells 2.
 * The agent includes this header, so it includes only base/. */
#pragma once

#include "base/doc.h"
#include "base/json/tree.h"
#include "base/matcher.h"

enum {
    /* Shorter texts turn up by chance, and masking them would show what they are. */
    SECRET_MIN_BYTES = 8,
    /* Somebody chose to make a variable sensitive, and there are few of them. */
    SECRET_VARIABLE_MIN_BYTES = 6,
};

/* A set of secret texts. Zeroed is empty. Not for several threads. */
struct secrets {
    /* Set this first if it is for secrets_add_masked. Every line of a value then counts alone too,
     * as the clients print them. */
    bool is_for_log;
    struct matcher texts;
    json_t *short_values;
    struct former_secrets *former;
    json_t *key_numbers;
};

void secrets_release(struct secrets *secrets);

/* The part of a marked value by which it is recognized: at most MATCHER_PATTERN_MAX bytes, and none
 * if it is too short. It can be added in the value's place, unless the set is for a log. */
struct span secret_excerpt(struct span value);

/* The most that a set grows by when it takes these excerpts. */
size_t secrets_memory_bytes(const struct strings *texts);

void secrets_add_marked(struct secrets *secrets, const struct strings *values);

/* Adds one string or number of a sensitive variable's evaluated value. A short string counts only
 * where it is a whole value. */
void secrets_add_variable_part(struct secrets *secrets, struct span text);

/* `holder` is a workspace's stored variables, a job's order, or NULL. Adds the sensitive ones of
 * its "variables", and its "former_secrets". Once for each set. */
void secrets_add_variables(struct secrets *secrets, const json_t *holder);

/* The same, once the memory budget covers them. Fails as budget_reserve does. */
enum status secrets_add_variables_within_budget(struct secrets *secrets, const json_t *holder,
                                                struct error *err);

/* The "former_secrets" for when `variables` replace those of `holder`: a list of salted digests, by
 * which earlier sensitive values are recognized without being kept. */
json_t *secrets_former(const json_t *holder, const json_t *variables);

/* Whether the text contains one. */
bool secrets_occur_in(struct secrets *secrets, struct span text);

/* Adds the text, with *** in the place of each. */
void secrets_add_masked(struct secrets *secrets, struct span text, struct buf *out);

/* Adds a map's or a for_each key; or, if it contains a secret, "(sensitive key N)", and then gives
 * true. Within one set, N tells such keys apart. */
bool secrets_add_key(struct secrets *secrets, struct span key, struct buf *out);

/* An address with each of its string keys treated that way, for the caller to free. */
char *secrets_hide_keys(struct secrets *secrets, const char *address);

/* Sets a member of a reply to such an address. */
void secrets_set_address(struct secrets *secrets, json_t *view, const char *key,
                         const char *address);

/* What is known of one place in an instance or an output. It borrows from a mark tree. */
struct marks {
    const json_t *top;
    const json_t *here;
    bool whole;   /* The value is marked, with all that it holds. */
    bool by_name; /* Its strings are secret, for its name or one above it. */
};

/* The marks of an instance or an output, from one or several sources. Free it with json_decref. */
json_t *mark_tree_new(void);

/* Adds those of an instance or output of a state, or of NULL. A mark that cannot be read covers all
 * that it might. */
void mark_tree_add_item(json_t *tree, const struct tree_node *item);

/* Adds those of a plan's "before_sensitive" or the like, or of NULL. */
void mark_tree_add_plan(json_t *tree, const struct tree_node *sensitive);

/* Those of an instance's attributes, or of an output's value. */
struct marks marks_top(const json_t *tree);

/* Those of a member, or of an element. */
struct marks marks_member(struct marks marks, struct span key);
struct marks marks_element(struct marks marks, size_t index);

/* Whether the value, or something in it, is marked. */
bool marks_any(struct marks marks);

/* Whether an attribute or output of this name is secret. */
bool secret_is_name(struct span name);

/* Adds the marked strings and numbers of a value; with `by_name`, those under rule 3 too. */
void marks_collect(struct marks marks, const struct tree_node *value, bool by_name,
                   struct strings *found);

/* Adds the marked strings and numbers of an instance or output of a state. */
void marks_collect_item(const struct tree_node *item, struct strings *found);

/* The same for a whole state of format 4. What is not such a state adds nothing. */
void marks_collect_state(struct span state, struct strings *found);

/* Whether an instance's id, ARN or name repeats one of its own `marked` values that is too short to
 * count elsewhere. Providers build those from other attributes, and do not mark the result. */
bool secret_is_in_identifier(const char *identifier, const struct strings *marked);

/* The whole rule: whether a value, or any value or key in it, is secret. NULL is not. */
bool secret_is_within(struct secrets *secrets, struct marks marks, const struct tree_node *value);
