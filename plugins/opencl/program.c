#include "program.h"

#include "driver/gate.h"
#include "ops/ops.h"

static const char *precision_of(const qrt_node *node)
{
    switch (node->outputs[0]->type) {
    case QRT_F32:
        return "fp32";
    case QRT_I64:
        return "int64";
    case QRT_I32:
        return "int32";
    case QRT_BOOL:
        return "bool";
    default:
        return "int8";
    }
}

static qrt_status upload_remaining_constants(preparation *p, step *s)
{
    for (size_t slot = 0; slot < s->node->input_count; slot++) {
        const qrt_operand *operand = s->node->inputs[slot];
        if (!operand || operand->buffer >= 0 || s->constants[slot])
            continue;
        const constant_source source = {.matrix.elements = operand->constant,
                                        .bytes =
                                            constant_count(operand) * type_bytes(operand->type),
                                        .in_graph = true};
        TRY(constant_acquire(p->device, &source, &s->constants[slot], p->error));
    }
    return QRT_OK;
}

static qrt_status prepare_step(preparation *p, step *s)
{
    TRY(gate_check(p->error));
    const char *reason = op_claim(p->device->hardware, s->node, &s->op);
    if (reason)
        return FAIL(p->error, QRT_UNSUPPORTED, "%s: %s", s->node->name, reason);
    s->constants = allocate_zeroed(s->node->input_count, sizeof *s->constants);
    if (!s->constants)
        return out_of_memory(p->error);
    s->precision = precision_of(s->node);
    TRY(s->op->prepare(p, s));
    return upload_remaining_constants(p, s);
}

static qrt_status prepare_steps(program *compiled, qrt_error *error)
{
    const qrt_partition *partition = compiled->partition;
    preparation p = {.device = compiled->device, .error = error};
    p.owners = allocate_zeroed(partition->buffer_count, sizeof *p.owners);
    compiled->steps = allocate_zeroed(partition->node_count, sizeof *compiled->steps);

    qrt_status status = p.owners && compiled->steps ? QRT_OK : out_of_memory(error);
    for (size_t i = 0; i < partition->node_count && status == QRT_OK; i++) {
        compiled->steps[i] = (step){.node = partition->nodes[i], .index = i};
        status = prepare_step(&p, &compiled->steps[i]);
    }
    memcpy(compiled->kernels, p.kernels, sizeof p.kernels);
    compiled->reports_faults = p.reports_faults;
    host->free(p.owners);
    return status;
}

qrt_status program_compile(device *d, const qrt_partition *partition, program **compiled,
                           qrt_error *error)
{
    TRY(hardware_connect(d->hardware, error));
    program *p = host->alloc(sizeof *p);
    if (!p)
        return out_of_memory(error);
    *p = (program){.device = d, .partition = partition};
    const qrt_status status = prepare_steps(p, error);
    if (status == QRT_OK)
        *compiled = p;
    else
        program_release(p);
    return status;
}

void program_release(program *p)
{
    for (size_t i = 0; p->steps && i < p->partition->node_count; i++) {
        const step *s = &p->steps[i];
        for (size_t slot = 0; s->constants && slot < s->node->input_count; slot++)
            constant_release(p->device, s->constants[slot]);
        for (size_t slot = 0; slot < MAX_DERIVED; slot++)
            constant_release(p->device, s->derived[slot]);
        host->free(s->constants);
    }
    host->free(p->steps);
    host->free(p);
}
