/* Applies dot_add to triples of x, weights and sum, for the host to check. */
KERNEL dot_probe(const dot_probe_arguments a, global const int *triples, uint triples_at,
                 global int *sums, uint sums_at)
{
    const uint index = item_index();
    if (index >= a.count)
        return;
    const int3 triple = vload3(index, triples + triples_at);
    sums[sums_at + index] = dot_add(triple.x, (intv)triple.y, (intv)triple.z).s0;
}
