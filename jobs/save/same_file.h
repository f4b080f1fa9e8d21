/* Whether two paths lead to one file or folder. */
#ifndef QRT_JOBS_SAVE_SAME_FILE_H
#define QRT_JOBS_SAVE_SAME_FILE_H

#include <stdbool.h>
#include <sys/stat.h>

/* Follows links. False if either is NULL or does not exist. */
static inline bool same_file(const char *left, const char *right)
{
    struct stat l, r;
    return left && right && stat(left, &l) == 0 && stat(right, &r) == 0 && l.st_dev == r.st_dev &&
           l.st_ino == r.st_ino;
}

#endif
