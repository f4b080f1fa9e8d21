/* Gather and GatherRows. A work-item copies one element. */
KERNEL gather(const gather_arguments a, global const uchar *x, uint x_at,
              global const uchar *indices, uint indices_at, global uchar *y, uint y_at,
              volatile global uint *fault, uint fault_at)
{
    const uint index = item_index();
    if (index >= a.count)
        return;
    const uint row = index / a.inner;
    long choice = load_element(indices, a.index_type, indices_at + row % a.picks);
    if (choice < 0 && !a.negative_is_zero)
        choice += a.choices;

    long element = 0;
    if (choice >= 0 && choice < a.choices) {
        const uint source_row = row / a.picks * a.choices + (uint)choice;
        element = load_element(x, a.type, x_at + source_row * a.inner + index % a.inner);
    } else if (fault) {
        atomic_max(fault + fault_at, a.fault_code);
    }
    store_element(element, y, a.type, y_at + index);
}
