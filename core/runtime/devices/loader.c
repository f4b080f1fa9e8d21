#include "core/runtime/devices/loader.h"

#include "core/base/file.h"
#include "core/base/order.h"
#include "core/base/stored.h"
#include "core/runtime/devices/host.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>

static void log_for_plugin(qrt_log_level level, const char *message)
{
    (level == QRT_LOG_WARNING ? log_warning : log_info)("%s", message);
}

static void evict_nothing(const void *constant, size_t size)
{
    (void)constant, (void)size;
}

static const qrt_host host = {
    .size = sizeof host,
    .abi = QRT_PLUGIN_ABI,
    .alloc = memory_alloc,
    .free = memory_free,
    .log = log_for_plugin,
    .plan = plan_blocks,
    .evict = evict_nothing,
    .cache_load = cache_load,
    .cache_store = cache_store,
    .read = stored_read,
};

void signal_handlers_save(signal_handlers *saved)
{
    for (int number = 1; number < (int)COUNT_OF(saved->actions); number++)
        sigaction(number, NULL, &saved->actions[number]);
}

static const struct link_map *object_at(const void *address)
{
    Dl_info info;
    void *object = NULL;
    return dladdr1(address, &info, &object, RTLD_DL_LINKMAP) ? object : NULL;
}

void signal_handlers_restore(const signal_handlers *saved, const void *plugin_code)
{
    const struct link_map *first = object_at(plugin_code);
    for (int number = 1; first && number < (int)COUNT_OF(saved->actions); number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) != 0 ||
            now.sa_handler == saved->actions[number].sa_handler)
            continue;
        const struct link_map *owner = object_at((const void *)now.sa_handler);
        while (owner && owner != first)
            owner = owner->l_prev;
        if (owner)
            sigaction(number, &saved->actions[number], NULL);
    }
}

static qrt_status check_table(const qrt_plugin *p, qrt_error *error)
{
    if (!p)
        return FAIL(error, QRT_UNSUPPORTED, "its qrt_plugin_entry declined this version of qrt");
    if (p->abi != QRT_PLUGIN_ABI)
        return FAIL(error, QRT_UNSUPPORTED, "built for plugin ABI %u, but this qrt has ABI %d",
                    (unsigned)p->abi, QRT_PLUGIN_ABI);
    if (p->size < offsetof(qrt_plugin, wait) + sizeof p->wait)
        return FAIL(error, QRT_INVALID, "its table's `size` is not sizeof(qrt_plugin)");
    if (!p->name || !p->open || !p->close || !p->claim || !p->compile || !p->bind || !p->run ||
        !p->release_program || !p->release_instance)
        return FAIL(error, QRT_INVALID, "its table lacks the name or a required call");
    int memory_calls = !!p->alloc + !!p->free + !!p->upload + !!p->download + !!p->wait;
    if (memory_calls != 0 && memory_calls != 5)
        return FAIL(error, QRT_INVALID,
                    "its table needs all of alloc, free, upload, download and wait, or none");
    return QRT_OK;
}

enum { MAX_PLUGINS = 256 };

/* Core calls a plugin through a copy of its table, where a forked child can put fork stubs. */
typedef struct entered_plugin {
    _Atomic(void *) symbol; /* set last */
    const qrt_plugin *given;
    qrt_plugin table;
    char path[PATH_MAX]; /* by which it was first loaded */
} entered_plugin;

static entered_plugin entered[MAX_PLUGINS];
static pthread_mutex_t entered_lock = PTHREAD_MUTEX_INITIALIZER;

/* A fork waits for this, since a child that inherits half a dlopen cannot load anything. */
static pthread_mutex_t dlopen_lock = PTHREAD_MUTEX_INITIALIZER;

static void hold_dlopen(void)
{
    pthread_mutex_lock(&dlopen_lock);
}

static void release_dlopen(void)
{
    pthread_mutex_unlock(&dlopen_lock);
}

static void stub_out_drivers(void)
{
    release_dlopen();
    pthread_mutex_init(&entered_lock, NULL);
    for (size_t i = 0; i < MAX_PLUGINS && entered[i].symbol; i++)
        if (entered[i].table.alloc)
            install_fork_stubs(&entered[i].table);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(hold_dlopen, release_dlopen, stub_out_drivers);
}

static void enter(entered_plugin *e, const char *path, void *symbol)
{
    snprintf(e->path, sizeof e->path, "%s", path);
    e->given = ((const qrt_plugin *(*)(const qrt_host *))symbol)(&host);
    if (check_table(e->given, NULL) == QRT_OK)
        memcpy(&e->table, e->given, least_size(e->given->size, sizeof e->table));
    e->symbol = symbol;
}

/* Calls qrt_plugin_entry only once for each file, since it may store `host` without a lock. */
static qrt_status enter_once(const char *path, void *symbol, const qrt_plugin **plugin,
                             qrt_error *error)
{
    pthread_mutex_lock(&entered_lock);
    size_t i = 0;
    while (i < MAX_PLUGINS && entered[i].symbol && entered[i].symbol != symbol)
        i++;
    if (i < MAX_PLUGINS && !entered[i].symbol)
        enter(&entered[i], path, symbol);
    pthread_mutex_unlock(&entered_lock);
    if (i == MAX_PLUGINS)
        return FAIL(error, QRT_UNSUPPORTED, "over the limit of %d plugins", MAX_PLUGINS);
    *plugin = &entered[i].table;
    return check_table(entered[i].given, error);
}

/* A usable plugin that was loaded by this path, or NULL. Asking dlopen again would end a child that
 * was forked while a driver was loading its own libraries. */
static const qrt_plugin *find_loaded(const char *path)
{
    for (size_t i = 0; i < MAX_PLUGINS && entered[i].symbol; i++)
        if (strcmp(entered[i].path, path) == 0 && check_table(entered[i].given, NULL) == QRT_OK)
            return &entered[i].table;
    return NULL;
}

qrt_status plugin_load(const char *path, const qrt_plugin **plugin, qrt_error *error)
{
    if (!file_exists(path))
        return FAIL(error, QRT_NOT_FOUND,
                    "%s: no such file; a plugin is built only where its libraries are installed",
                    path);
    const qrt_plugin *loaded = find_loaded(path);
    if (loaded) {
        *plugin = loaded;
        return QRT_OK;
    }
    signal_handlers handlers;
    signal_handlers_save(&handlers);
    hold_dlopen();
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    release_dlopen();
    if (!library) {
        const char *why = dlerror();
        bool named = strncmp(why, path, strlen(path)) == 0 && why[strlen(path)] == ':';
        return FAIL(error, QRT_INVALID, "%s: cannot be loaded: %s", path,
                    named ? why + strlen(path) + strlen(": ") : why);
    }
    void *entry = dlsym(library, "qrt_plugin_entry");
    qrt_status status =
        entry ? enter_once(path, entry, plugin, error)
              : FAIL(error, QRT_INVALID, "not a plugin: the symbol qrt_plugin_entry is missing");
    signal_handlers_restore(&handlers, entry);
    return status == QRT_OK ? QRT_OK : FAIL_AT(error, status, "%s", path);
}
