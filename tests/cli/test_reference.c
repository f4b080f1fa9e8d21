/* docs/cli.md against the tables of options, as the program's help shows them. */
#include "jobs/options/session.h"
#include "tests/cli/program.h"

static bool has_key(const key_list *keys, const char *key)
{
    for (size_t i = 0; i < keys->count; i++)
        if (strcmp(keys->items[i], key) == 0)
            return true;
    return false;
}

static const char *key_at(const char *text)
{
    return normal_key(test_arena, arena_text(test_arena, text, strcspn(text, " ,`\n")));
}

/* The names in backquotes in the first column of each table whose heading is "Option". */
static key_list documented_keys(void)
{
    char *text;
    size_t size;
    assert_ok(
        file_read_text(test_arena, SOURCE_DIR "/docs/cli.md", 1 << 20, &text, &size, &test_error));
    key_list keys = {0};
    for (const char *table = text; (table = strstr(table + 1, "\n| Option |"));) {
        const char *end = strstr(table, "\n\n");
        for (const char *at = table; (at = strstr(at, "\n| `")) && (!end || at < end);)
            for (at += strlen("\n| "); *at == '`'; at += strspn(at, ", ")) {
                LIST_PUSH(test_arena, keys, key_at(at + 1));
                at = strchr(at + 1, '`') + 1;
            }
    }
    return keys;
}

/* Each option needs a row under one of its two names. */
static void check_command(const char *name, const key_list *documented, key_list *real)
{
    char *help = arena_printf(test_arena, "%s", QRT_TEXT(name, "--help"));
    char *refused = strstr(help, "that are refused:");
    if (refused)
        *refused = '\0';
    for (const char *at = help; (at = strstr(at, "\n  -"));) {
        at += strlen("\n  ");
        const char *after = at + strcspn(at, " ,\n");
        const char *key = key_at(at), *alias = *after == ',' ? key_at(after + strlen(", ")) : key;
        if (!has_key(documented, key) && !has_key(documented, alias))
            fail_msg("docs/cli.md lacks %s's option %s", name, alias);
        LIST_PUSH(test_arena, *real, key);
        LIST_PUSH(test_arena, *real, alias);
    }
}

static void the_reference_has_every_option_and_no_other(void **state)
{
    const key_list documented = documented_keys();
    key_list real = {0};
    const char *commands = strstr(QRT_TEXT("--help"), "Commands:");
    while ((commands = strstr(commands, "\n  "))) {
        commands += strlen("\n  ");
        check_command(arena_text(test_arena, commands, strcspn(commands, " ")), &documented, &real);
    }
    for (const option *const *o = options_of(test_arena, GROUPS(&stream_group, &request_group)); *o;
         o++) {
        LIST_PUSH(test_arena, real, key_at((*o)->name));
        assert_true(has_key(&documented, key_at((*o)->name)));
    }
    for (size_t i = 0; i < documented.count; i++) {
        const char *key = documented.items[i];
        if (!has_key(&real, key) && strcmp(key, "model") != 0 && strcmp(key, "other") != 0)
            fail_msg("docs/cli.md has %s, which is no option", key);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(the_reference_has_every_option_and_no_other)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
