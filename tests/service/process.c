#include "tests/service/process.h"

#include "tests/support/tiny_model.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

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
