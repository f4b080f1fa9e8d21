/* Faults pages in many at a time, since page faults are most of the cost of packing weights. Every
 * function here is only a hint to the operating system. */
#ifndef QRT_CPU_PAGES_H
#define QRT_CPU_PAGES_H

#include "qrt/plugin.h"

/* Backs fresh memory with huge pages until one is slow to arrive, and then disables huge pages for
 * the range. allow_huge_pages enables them again, so that the kernel may merge small pages. */
void fault_in_huge_pages(char *memory, size_t bytes, qrt_team *team);
void allow_huge_pages(char *memory, size_t bytes);

/* Populates a range with one system call, before it is written. */
void fault_in(char *memory, size_t bytes);

#endif
