/* Replaces a model and its external weights safely. Two files cannot be renamed atomically, and a
 * graph with the wrong weights would load and give wrong answers. So a "bridge" is installed first:
 * a copy of the new graph that reads the new weights under a spare name. The target is thus always
 * a complete model, old or new. */
#include "core/base/file.h"
#include "core/formats/onnx/onnx.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each has the length of EXTERNAL_DATA_SUFFIX, so only those bytes of the graph need patching.
 * There are several because the old model may itself be a bridge that a killed run left. */
static const char *const spare_suffixes[] = {"_qrt0", "_qrt1", "_qrt2", "_qrt3", "_qrt4", "_qrt5"};

/* How the writer's entry {key: "location", value: ...} starts, up to the value's length. */
static const char location_entry[] = "\x0A\x08location\x12";
enum { VARINT_GOES_ON = 0x80 };

static qrt_status write_bridge(arena *a, const char *staged, const char *target,
                               const char *spare_suffix, qrt_error *error)
{
    const char *name = arena_printf(a, "%s" EXTERNAL_DATA_SUFFIX, basename(target));
    const size_t name_bytes = strlen(name), suffix_bytes = strlen(spare_suffix);
    bytes content;
    output_file *bridge = NULL;
    TRY(file_load(a, staged, &content, error));
    TRY(output_file_replace(a, arena_printf(a, "%s.bridge", staged), &bridge, error));
    const uint8_t *end = content.data + content.size, *written = content.data;
    for (const uint8_t *at = written;
         (at = memmem(at, (size_t)(end - at), location_entry, strlen(location_entry)));) {
        at += strlen(location_entry);
        while (at < end && *at++ & VARINT_GOES_ON)
            continue;
        if ((size_t)(end - at) < name_bytes || memcmp(at, name, name_bytes) != 0)
            continue;
        fwrite(written, 1, (size_t)(at - written) + name_bytes - suffix_bytes, bridge->stream);
        fputs(spare_suffix, bridge->stream);
        written = at += name_bytes;
    }
    fwrite(written, 1, (size_t)(end - written), bridge->stream);
    TRY(output_file_commit(bridge, error));
    return rename(bridge->path, target) == 0 ? QRT_OK : FAIL_ERRNO(error, target, "write");
}

typedef struct replacement {
    const char *staged, *target, *staged_data, *target_data;
    const char *spares[COUNT_OF(spare_suffixes)];
    const char *unused_spare; /* linked, but not yet read by the target */
} replacement;

static void unlink_unused_spare(void *resource)
{
    const replacement *r = resource;
    if (r->unused_spare)
        unlink(r->unused_spare);
}

/* Does nothing on a file system that has no hard links. */
static qrt_status place_bridge(arena *a, replacement *r, qrt_error *error)
{
    arena_defer(a, unlink_unused_spare, r);
    size_t i = 0;
    while (i < COUNT_OF(r->spares) && link(r->staged_data, r->spares[i]) != 0) {
        if (errno == ENOSPC || errno == EDQUOT)
            return FAIL_ERRNO(error, r->target, "write");
        i++;
    }
    if (i == COUNT_OF(r->spares))
        return QRT_OK;
    r->unused_spare = r->spares[i];
    TRY(write_bridge(a, r->staged, r->target, spare_suffixes[i], error));
    r->unused_spare = NULL;
    return QRT_OK;
}

static void keep_permissions(const char *staged, const char *target)
{
    struct stat info;
    if (stat(target, &info) == 0)
        chmod(staged, info.st_mode & ACCESSPERMS);
}

qrt_status onnx_replace(arena *a, const char *staged, const char *target, qrt_error *error)
{
    replacement *r = ARENA_NEW(a, replacement, 1);
    *r = (replacement){.staged = staged,
                       .target = target,
                       .staged_data = arena_printf(a, "%s" EXTERNAL_DATA_SUFFIX, staged),
                       .target_data = arena_printf(a, "%s" EXTERNAL_DATA_SUFFIX, target)};
    for (size_t i = 0; i < COUNT_OF(r->spares); i++)
        r->spares[i] = arena_printf(a, "%s%s", target, spare_suffixes[i]);
    keep_permissions(staged, target);
    if (file_exists(r->staged_data)) {
        keep_permissions(r->staged_data, file_exists(r->target_data) ? r->target_data : target);
        if (file_exists(r->target_data) && file_exists(target))
            TRY(place_bridge(a, r, error));
        if (rename(r->staged_data, r->target_data) != 0)
            return FAIL_ERRNO(error, r->target_data, "write");
    }
    if (rename(staged, target) != 0)
        return FAIL_ERRNO(error, target, "write");
    for (size_t i = 0; i < COUNT_OF(r->spares); i++)
        unlink(r->spares[i]);
    return QRT_OK;
}
