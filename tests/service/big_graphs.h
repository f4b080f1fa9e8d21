/* Graphs of about `nodes` nodes, spelled as exporters spell them, with tiny tensors. */
#ifndef QRT_TESTS_BIG_GRAPHS_H
#define QRT_TESTS_BIG_GRAPHS_H

#include "tests/support/running.h"

typedef struct graph_family {
    const char *name;
    void (*build)(builder *b, size_t nodes);
} graph_family;

extern const graph_family graph_families[]; /* ends in one with no name */

#endif
