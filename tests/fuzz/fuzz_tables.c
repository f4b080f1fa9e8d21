/* Text files: tables, JSON Lines, SQuAD, plain lines and pixels, under each way of reading them;
 * and settings. */
#include "core/base/ini_file.h"
#include "tests/fuzz/datasets.h"

const char first_file[] = "data.txt";

qrt_status fuzz_folder(arena *a, const char *folder, qrt_error *error)
{
    static const char *const names[] = {first_file, "data.tsv", "data.csv", "data.jsonl",
                                        "data.json"};
    const data_options ways[] = {
        {.limit = 2},
        {.labelled = true, .is_pool = true},
        {.no_header = true, .encoding = "windows-1252"},
        {.text_column = "1"},
        {.labelled = true, .text_column = "2", .text_pair_column = "note", .label_column = "1"},
        {.labelled = true, .source_lang = "en", .target_lang = "de", .aligned = true},
        {.labelled = true, .labels = path_join(a, folder, "labels.txt")},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (size_t way = 0; way < COUNT_OF(ways); way++)
            exercise_dataset(a, path_join(a, folder, names[i]), ways[way], error);

    const char *path = path_join(a, folder, "settings.ini");
    setting_list settings = {0};
    return file_exists(path) ? settings_read(a, path, &settings, error) : QRT_OK;
}
