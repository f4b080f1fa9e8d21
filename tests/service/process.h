/* Walls that a child may put around itself, and data for it. */
#ifndef QRT_TESTS_PROCESS_H
#define QRT_TESTS_PROCESS_H

#include "tests/support/child.h"

/* Whether `matches` holds of the text of /proc's `status` for any thread but the main one. */
bool any_other_thread(bool (*matches)(const char *status));

/* From now on, the caller has the user and group `id`, and mounts that no other process sees. False
 * where the system does not permit that. */
bool enter_own_namespaces(unsigned id);

/* In those namespaces: makes a folder, and mounts a disk of `kibibytes` on it. */
bool mount_small_disk(const char *folder, size_t kibibytes);

/* Makes `count` sentences for the tiny models, one to a line, and returns the file's path. */
const char *sentence_file(const char *name, size_t count);

#endif
