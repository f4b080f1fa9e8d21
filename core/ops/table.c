#include "core/ops/rule.h"

#define ROW_ADDRESS(ID, id) [OP_##ID] = &op_##id,
static const op_row *const rows[OP_COUNT] = {ALL_OPS(ROW_ADDRESS)};

const op_row *op_row_of(op_id op)
{
    return rows[op];
}

op_id op_find(const char *name)
{
    for (op_id op = 0; op < OP_COUNT; op++)
        if (!op_has(op, TRAIT_OWN) && strcmp(rows[op]->name, name) == 0)
            return op;
    return OP_COUNT;
}
