#include "tests/service/process.h"

#include "core/base/folder.h"
#include "tests/support/tiny_model.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

bool any_other_thread(bool (*matches)(const char *status))
{
    arena *briefly = arena_create(test_arena);
    entry_names threads;
    assert_ok(folder_list(briefly, "/proc/self/task", &threads, &test_error));
    bool found = false;
    for (size_t i = 0; i < threads.count && !found; i++) {
        const char *path = arena_printf(briefly, "/proc/self/task/%s/status", threads.items[i]);
        char *status = NULL;
        size_t size = 0;
        /* One that has just ended has no file, or counts no threads in it. */
        found = strtol(threads.items[i], NULL, 10) != getpid() &&
                file_read_text(briefly, path, BUFSIZ, &status, &size, NULL) == QRT_OK &&
                !strstr(status, "Threads:\t0") && matches(status);
    }
    arena_destroy(briefly);
    return found;
}

static bool write_setting(const char *path, const char *text)
{
    FILE *stream = fopen(path, "we");
    return stream && (fputs(text, stream) >= 0) & (fclose(stream) == 0);
}

bool enter_own_namespaces(unsigned id)
{
    const char *user = arena_printf(test_arena, "%u %u 1", id, geteuid());
    const char *group = arena_printf(test_arena, "%u %u 1", id, getegid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
           write_setting("/proc/self/setgroups", "deny") &&
           write_setting("/proc/self/uid_map", user) &&
           write_setting("/proc/self/gid_map", group) &&
           mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

bool mount_small_disk(const char *folder, size_t kibibytes)
{
    mkdir(folder, S_IRWXU);
    return mount("tmpfs", folder, "tmpfs", 0, arena_printf(test_arena, "size=%zuk", kibibytes)) ==
           0;
}

const char *sentence_file(const char *name, size_t count)
{
    const char *text = "";
    for (size_t i = 0; i < count; i++)
        text = arena_printf(test_arena, "%s%s\n", text, tiny_sentence());
    return test_write_text(name, text);
}
