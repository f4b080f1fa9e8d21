#include "support.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

qrt_status fail(qrt_error *error, qrt_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return status;
}

void *allocate_large(const qrt_host *host, size_t bytes)
{
    char *memory = host->alloc(bytes);
#ifdef MADV_HUGEPAGE
    const size_t lead = -(uintptr_t)memory % HUGE_PAGE;
    if (memory && bytes >= lead + HUGE_PAGE)
        madvise(memory + lead, (bytes - lead) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#endif
    return memory;
}
