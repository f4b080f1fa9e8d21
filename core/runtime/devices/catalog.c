#include "core/runtime/devices/loader.h"

#include "core/base/file.h"
#include "core/base/folder.h"
#include "core/base/ini_file.h"

#include <ctype.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/auxv.h>

static char module_file[PATH_MAX];

/* Runs at load time, since a relative path stops working when the program changes directory. */
__attribute__((constructor)) static void locate_module(void)
{
    Dl_info info;
    struct link_map *object = NULL;
    bool library =
        dladdr1(module_file, &info, (void **)&object, RTLD_DL_LINKMAP) && *object->l_name;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel hands over the name */
    const char *started_as = (const char *)getauxval(AT_EXECFN); /* a chroot may have no /proc */
    if (!realpath(library ? object->l_name : "/proc/self/exe", module_file) &&
        (library || !realpath(started_as, module_file)))
        module_file[0] = '\0';
}

/* Finds qrt's own plugins.ini, from the library or program that holds this code. The file is in
 * qrt/ under the library folder: lib/ in a build tree, and the configured folder once installed. */
static const char *own_list(arena *a)
{
    const char *folder = path_folder(a, module_file), *prefix = path_folder(a, folder);
    const char *const library_folders[] = {folder, path_join(a, prefix, QRT_LIBRARY_FOLDER),
                                           path_join(a, prefix, "lib")};
    const char *list = NULL;
    for (size_t i = 0; i < COUNT_OF(library_folders) && !(list && file_exists(list)); i++)
        list = path_join(a, library_folders[i], "qrt/plugins.ini");
    return list;
}

static catalog_entry *entry_named(arena *a, catalog *c, size_t from, const char *name)
{
    for (size_t i = from; i < c->entries.count; i++)
        if (strcasecmp(c->entries.items[i].name, name) == 0)
            return &c->entries.items[i];
    char *upper = arena_printf(a, "%s", name);
    for (char *letter = upper; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    LIST_PUSH(a, c->entries, (catalog_entry){.name = upper});
    return &c->entries.items[c->entries.count - 1];
}

static qrt_status add_listed(arena *a, catalog *c, const char *path, qrt_error *error)
{
    setting_list settings = {0};
    TRY(settings_read(a, path, &settings, error));
    size_t first = c->entries.count;
    for (size_t i = 0; i < settings.count; i++) {
        const setting *s = &settings.items[i];
        if (!*s->section)
            return FAIL(error, QRT_INVALID, "%s:%d: \"%s\" comes before any [PLUGIN] section", path,
                        s->line, s->key);
        catalog_entry *entry = entry_named(a, c, first, s->section);
        if (strcmp(s->key, "file") != 0) {
            LIST_PUSH(a, entry->options, s->key);
            LIST_PUSH(a, entry->options, s->value);
        } else if (entry->file) {
            return FAIL(error, QRT_INVALID, "%s:%d: a second `file` for [%s]", path, s->line,
                        entry->name);
        } else {
            entry->file =
                *s->value == '/' ? s->value : path_join(a, path_folder(a, path), s->value);
        }
    }
    for (size_t i = first; i < c->entries.count; i++)
        if (!c->entries.items[i].file)
            return FAIL(error, QRT_INVALID, "%s: [%s] has no `file`", path,
                        c->entries.items[i].name);
    return QRT_OK;
}

static qrt_status add_folder(arena *a, catalog *c, const char *path, qrt_error *error)
{
    const char *list = path_join(a, path, "plugins.ini");
    if (file_exists(list))
        return add_listed(a, c, list, error);
    entry_names names;
    if (folder_list(a, path, &names, NULL) != QRT_OK) {
        LIST_PUSH(a, c->problems,
                  arena_printf(a, "QRT_PLUGIN_PATH: %s is not a folder that can be read", path));
        return QRT_OK;
    }
    for (size_t i = 0; i < names.count; i++)
        if (path_has_suffix(names.items[i], ".so"))
            LIST_PUSH(a, c->entries, (catalog_entry){.file = path_join(a, path, names.items[i])});
    return QRT_OK;
}

qrt_status catalog_read(arena *a, catalog *c, qrt_error *error)
{
    *c = (catalog){0};
    const char *list = own_list(a);
    if (file_exists(list))
        TRY(add_listed(a, c, list, error));
    else
        LIST_PUSH(a, c->problems, arena_printf(a, "%s: the list of plugins is missing", list));

    const char *variable = secure_getenv("QRT_PLUGIN_PATH");
    for (char *rest = variable ? arena_printf(a, "%s", variable) : NULL; rest;) {
        const char *folder = strsep(&rest, ":");
        if (*folder)
            TRY(add_folder(a, c, folder, error));
    }
    for (size_t i = 0; i < c->entries.count; i++)
        LIST_PUSH(a, c->entries.items[i].options, NULL);
    return QRT_OK;
}
