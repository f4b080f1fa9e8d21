#include "pages.h"

#include "worker.h"

#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14; older kernels refuse it, harmlessly */
#endif

enum { HUGE_PAGE = 2 << 20 };

/* Faulting in a huge page normally takes a tenth of this time, and 2 MiB of small pages about this
 * time. A huge page takes several times longer if the kernel must compact memory, or if a virtual
 * machine's host has reclaimed the free pages. */
#define SLOW_SECONDS 1e-3

static void advise(const void *memory, size_t bytes, int advice)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = -(uintptr_t)memory % page;
    if (bytes > lead)
        madvise((char *)memory + lead, (bytes - lead) / page * page, advice);
}

typedef struct huge_pages {
    char *memory;
    size_t count;
    _Atomic size_t taken;
    atomic_bool slow;
} huge_pages;

static void take_huge_pages(void *context, size_t thread)
{
    (void)thread;
    huge_pages *pages = context;
    for (size_t i; !pages->slow && (i = pages->taken++) < pages->count;) {
        const double start = seconds_now();
        fault_in(pages->memory + i * HUGE_PAGE, HUGE_PAGE);
        if (seconds_now() - start > SLOW_SECONDS)
            pages->slow = true;
    }
}

void fault_in_huge_pages(char *memory, size_t bytes, qrt_team *team)
{
    huge_pages pages = {.memory = memory, .count = bytes / HUGE_PAGE};
    team->enter(team, take_huge_pages, &pages);
    if (pages.slow)
        advise(memory, bytes, MADV_NOHUGEPAGE);
}

void allow_huge_pages(char *memory, size_t bytes)
{
    advise(memory, bytes, MADV_HUGEPAGE);
}

void fault_in(char *memory, size_t bytes)
{
    advise(memory, bytes, MADV_POPULATE_WRITE);
}
