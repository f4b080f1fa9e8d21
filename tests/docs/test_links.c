/* Every relative link in the repository's Markdown leads to a file, and to a heading in it. */
#include "core/base/file.h"
#include "tests/support/test.h"

#include <ctype.h>
#include <glob.h>

/* The page's text, with its fenced code blanked out, and a line end before and after it. */
static const char *prose_of(const char *path)
{
    char *text;
    size_t size;
    assert_ok(file_read_text(test_arena, path, 1 << 20, &text, &size, &test_error));
    text = arena_printf(test_arena, "\n%s\n", text);
    for (char *start, *end; (start = strstr(text, "\n```")) && (end = strstr(start + 1, "\n```"));)
        memset(start, ' ', (size_t)(end - start) + strlen("\n```"));
    return text;
}

/* GitHub's anchor for a heading: lower case, with hyphens for spaces and no other punctuation. */
static const char *anchor_of(const char *heading)
{
    char *anchor = arena_text(test_arena, heading, strcspn(heading, "\n")), *to = anchor;
    for (const char *from = anchor; *from; from++)
        if (*from == ' ')
            *to++ = '-';
        else if (isalnum((unsigned char)*from) || strchr("-_", *from))
            *to++ = (char)tolower((unsigned char)*from);
    *to = '\0';
    return anchor;
}

static bool has_heading(const char *page, const char *anchor)
{
    for (const char *at = prose_of(page); (at = strstr(at, "\n#"));) {
        at += strspn(at, "\n# ");
        if (strcmp(anchor_of(at), anchor) == 0)
            return true;
    }
    return false;
}

static bool link_resolves(const char *page, const char *link)
{
    const char *name = arena_text(test_arena, link, strcspn(link, "#"));
    const char *anchor = strchr(link, '#');
    const char *target = *name ? path_join(test_arena, path_folder(test_arena, page), name) : page;
    if (!file_exists(target))
        return !anchor && folder_exists(target);
    return !anchor || has_heading(target, anchor + 1);
}

static void links_lead_to_files_and_headings(void **state)
{
    glob_t pages;
    assert_int_equal(glob(SOURCE_DIR "/{.,docs,bench,tests/*}/*.md", GLOB_BRACE, NULL, &pages), 0);
    size_t broken = 0;
    for (char *const *page = pages.gl_pathv; *page; page++)
        for (const char *at = prose_of(*page); (at = strstr(at, "]("));) {
            at += strlen("](");
            const char *link = arena_text(test_arena, at, strcspn(at, ")"));
            if (!strstr(link, "://") && !link_resolves(*page, link)) {
                print_error("%s: the link %s leads nowhere\n", *page, link);
                broken++;
            }
        }
    globfree(&pages);
    assert_int_equal(broken, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(links_lead_to_files_and_headings)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
