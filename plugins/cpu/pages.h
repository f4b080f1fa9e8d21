/* Getting pages in bulk, which is most of the cost of packing weights. All of these are hints. */
#ifndef QRT_CPU_PAGES_H
#define QRT_CPU_PAGES_H

#include "qrt/plugin.h"

/* Backs fresh memory with huge pages for as long as they come quickly, and leaves the rest to
 * small ones until allow_huge_pages, after which the system may merge those. */
void fault_in_huge_pages(char *memory, size_t bytes, qrt_team *team);
void allow_huge_pages(char *memory, size_t bytes);

/* One call in place of a fault for each page that is about to be written, or read. */
void fault_in(char *memory, size_t bytes);
void map_in(const void *memory, size_t bytes);

#endif
