/* The rows of the op table, each defined in the file of its family. */
#ifndef QRT_OPS_ROWS_H
#define QRT_OPS_ROWS_H

#include "core/ops/op.h"

/* A row lists its fields by position, and leaves out the optional hooks at the end. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define DECLARE_ROW(ID, id) extern const op_row op_##id;
ALL_OPS(DECLARE_ROW)
#undef DECLARE_ROW

#endif
