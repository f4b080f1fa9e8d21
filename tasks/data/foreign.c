/* Formats that qrt does not read, and that would otherwise be reported as damaged text. */
#include "tasks/data/formats.h"

typedef struct foreign_format {
    const char *noun;
    const char *ending;               /* or NULL */
    const char *magic;                /* or NULL: its first bytes */
    const char *member;               /* or NULL: a name that tells this ZIP archive from others */
    const char *module, *read, *then; /* the Python that gives a data frame, if there is any */
    const char *advice;               /* if there is none */
} foreign_format;

#define ZIP "PK\3\4"
#define TAR(ending)                                                                                \
    {                                                                                              \
        "a tar archive", ending, .advice = "unpack it with tar -xf"                                \
    }

static const foreign_format formats[] = {
    {"a Parquet file", ".parquet", "PAR1\x15", NULL, "pandas", "read_parquet", .then = ""},
    {"an Arrow file", ".feather", "ARROW1", NULL, "pandas", "read_feather", .then = ""},
    {"an Arrow stream", NULL, "\xFF\xFF\xFF\xFF", NULL, "pyarrow", "ipc.open_stream",
     .then = ".read_pandas()"},
    {"an Excel workbook", ".xlsx", ZIP, "xl/workbook.", "pandas", "read_excel", .then = ""},
    {"an Excel workbook", NULL, "\xD0\xCF\x11\xE0", NULL, "pandas", "read_excel", .then = ""},
    {"an OpenDocument sheet", ".ods", ZIP, "opendocument.spreadsheet", "pandas", "read_excel",
     .then = ""},
    {"one NumPy array", ".npy", "\x93NUMPY", .advice = "save it as .npz, with numpy.savez"},
    {"a ZIP archive", ".zip", ZIP, .advice = "unpack it or, if it holds arrays, name it .npz"},
    TAR(".tar"),
    TAR(".tar.gz"),
    TAR(".tgz"),
    TAR(".tar.bz2"),
    TAR(".tar.xz"),
    TAR(".tar.zst")};

static bool matches(const foreign_format *f, const char *path, bytes content)
{
    if (!content.data)
        return f->ending && path_has_suffix(path, f->ending);
    return f->magic && content.size >= strlen(f->magic) &&
           memcmp(content.data, f->magic, strlen(f->magic)) == 0 &&
           (!f->member || memmem(content.data, content.size, f->member, strlen(f->member)));
}

/* For a Python string inside a shell's double quotes. Both leave a hexadecimal escape alone. */
static const char *escaped(arena *a, const char *path)
{
    char_list text = {0};
    for (; *path; path++)
        if (strchr("'\"\\$`!\n", *path))
            chars_printf(a, &text, "\\x%02x", *path);
        else
            chars_append(a, &text, (span){path, 1});
    return text.count ? arena_text(a, text.items, text.count) : "";
}

qrt_status refuse_foreign_format(arena *a, const char *path, bytes content, qrt_error *error)
{
    for (const foreign_format *f = formats; f < formats + COUNT_OF(formats); f++) {
        if (!matches(f, path, content))
            continue;
        if (f->advice)
            return FAIL(error, QRT_UNSUPPORTED, "%s: this is %s, which qrt does not read; %s", path,
                        f->noun, f->advice);
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: this is %s, which qrt does not read; convert it to JSON Lines with: "
                    "python -c \"import %s; %s.%s('%s')%s.to_json('%s.jsonl', orient='records', "
                    "lines=True)\"",
                    path, f->noun, f->module, f->module, f->read, escaped(a, path), f->then,
                    escaped(a, path));
    }
    return QRT_OK;
}
