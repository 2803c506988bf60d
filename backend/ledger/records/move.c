#include "backend/ledger/records/move.h"

#include "base/text.h"

CODEC_DEFINE(move, MOVE_FIELDS)

const char *move_other_state(const struct move *move)
{
    return move->to != NULL ? move->to : move->from != NULL ? move->from : "";
}

char *move_undo_command(const struct move *move, const char *name)
{
    bool has_left = move->to != NULL;
    const char *words[] = {
        has_left ? move->to : name,
        has_left ? move->other_address : move->address,
        has_left ? name : move_other_state(move),
        "--as",
        has_left ? move->address : move->other_address,
    };
    size_t count = COUNT_OF(words) - (text_equals(move->address, move->other_address) ? 2 : 0);
    struct buf command = {0};

    buf_add_text(&command, "tfledger move");
    for (size_t i = 0; i < count; i++) {
        buf_add_char(&command, ' ');
        text_add_shell_word(&command, words[i]);
    }
    return buf_detach(&command);
}
