/* Decides which of a graph's constants are brought into memory for a device, and when.
 *
 * A plugin with `reads_weights` copies its weights out of the file as it compiles. Whatever a run
 * reads is copied into memory before that, so a compiled plan does not need its files. The
 * exception is a large embedding table, of which most requests use little: each row is copied when
 * a request first uses it. */
#ifndef QRT_RUNTIME_EXECUTE_CONSTANTS_H
#define QRT_RUNTIME_EXECUTE_CONSTANTS_H

#include "core/base/stored.h"
#include "core/runtime/execute/frozen.h"

/* The `constant` of an input's operand: NULL unless the input is a constant. */
const void *constant_for_plugin(const frozen_graph *f, const qrt_plugin *plugin, const node *n,
                                int slot);

/* A table whose rows are read on demand. */
typedef struct paged_table {
    kept_copy *copy;
    int64_t rows;
    size_t row_bytes;
    const value *ids; /* the storage, in host memory, of the ids that pick the rows */
} paged_table;

/* Returns false unless the input is such a table. */
bool find_paged_table(const frozen_graph *f, const qrt_plugin *plugin, const node *n, int slot,
                      paged_table *table);

/* Reads the rows that `count` ids pick, ignoring ids outside the table. Thread-safe. */
qrt_status paged_table_fill(const paged_table *table, const void *ids, int64_t count,
                            qrt_error *error);

#endif
