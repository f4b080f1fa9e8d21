/* A tokenizer's files, and text.txt for it to encode and decode. */
#include "tasks/tokenizer/tokenizer.h"
#include "tests/fuzz/harness.h"

#include <string.h>

const char first_file[] = "tokenizer.json";

static void check_places(arena *a, const tokenizer *t, const char *text, id_list *ids)
{
    encoding scratch = {0};
    place_list places = {0};
    const size_t size = strlen(text);
    tokenizer_split(t, a, text, &scratch, ids, &places);
    require(places.count == ids->count, "each token has a place");
    for (size_t i = 0; i < places.count; i++) {
        const token_place place = places.items[i];
        require(ids->items[i] >= 0, "an id is not negative");
        require(place.start <= place.end && place.end <= size, "a token lies in its text");
        require_utf8(text + place.start, place.end - place.start);
    }
}

static void check_decoding(arena *a, const tokenizer *t, id_list ids)
{
    enum { FIRST_IDS = 12 };
    for (int32_t id = -1; id < FIRST_IDS; id++)
        LIST_PUSH(a, ids, id);
    char_list text = {0};
    const size_t settled = tokenizer_decode(t, a, ids.items, ids.count, &text);
    require(settled <= text.count && text.items[text.count] == '\0', "decoded text has an end");
    require_utf8(text.items, settled);
    require_utf8(text.items, text.count);
}

qrt_status fuzz_folder(arena *a, const char *folder, qrt_error *error)
{
    enum { ROOM = 5, LONGEST_TEXT = 1 << 20 };
    tokenizer *t = NULL;
    TRY(tokenizer_load(a, model_folder_at(a, folder), &t, error));
    char *text = NULL;
    size_t size = 0;
    TRY(file_read_text(a, path_join(a, folder, "text.txt"), LONGEST_TEXT, &text, &size, error));
    text = arena_text(a, text, size);

    id_list ids = {0};
    check_places(a, t, text, &ids);
    if (tokenizer_decodes(t))
        check_decoding(a, t, ids);
    encoding pair = {0};
    const size_t max_length = tokenizer_special_count(t, true) + ROOM;
    tokenizer_encode(t, a, text, "a b", max_length, &pair);
    require(pair.ids.count <= max_length && pair.types.count == pair.ids.count,
            "a pair is cut to its greatest length");
    return QRT_OK;
}
