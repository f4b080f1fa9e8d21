float identity_of(uint reduction)
{
    switch (reduction) {
    case REDUCE_MAX:
        return -INFINITY;
    case REDUCE_MIN:
        return INFINITY;
    case REDUCE_PRODUCT:
        return 1.0f;
    default:
        return 0.0f;
    }
}

/* Reduces over any set of axes. A work-group makes one element. */
KERNEL reduce(const reduce_arguments a, global const float *x, uint x_at, global float *y,
              uint y_at)
{
    local float shared[GROUP_SIZE];
    const uint index = group_index();
    if (index >= a.kept.count)
        return;
    x += x_at + locate(&a.kept, index).x;

    float result = identity_of(a.reduction);
    for (uint i = get_local_id(0); i < a.reduced.count; i += GROUP_SIZE) {
        const float element = x[locate(&a.reduced, i).x];
        result =
            combine(a.reduction, result, a.reduction == REDUCE_L2 ? element * element : element);
    }
    result = group_reduce(a.reduction, result, shared);

    if (a.reduction == REDUCE_MEAN)
        result /= a.reduced.count;
    if (get_local_id(0) == 0)
        y[y_at + index] = a.reduction == REDUCE_L2 ? sqrt(result) : result;
    final_barrier();
}
