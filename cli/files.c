#include "cli/files.h"

#include "core/passes/passes.h"
#include "tasks/same_file.h"

qrt_status load_model(arena *a, const char *path, model *m, qrt_error *error)
{
    TRY(model_read(a, path, m, error));
    return graph_optimize(m->graph, error);
}

qrt_status protect_inputs(const char *output, const char *input, const model *m, qrt_error *error)
{
    if (!output)
        return QRT_OK;
    bool is_input = same_file(output, input);
    for (size_t i = 0; i < m->files.count; i++)
        is_input = is_input || same_file(output, m->files.items[i]);
    if (is_input)
        return FAIL(error, QRT_INVALID, "%s: is an input of this command; write to another name",
                    output);
    return QRT_OK;
}
