/* One lookup of an Embedding, stored in y or added to it. A work-group takes one row. */
KERNEL embedding(const embedding_arguments a, global const uchar *table, uint table_at,
                 global const uchar *ids, uint ids_at, global const float *scales, uint scales_at,
                 global const int *zero_points, uint zero_points_at, global float *y, uint y_at)
{
    const uint row = group_index();
    if (row >= a.rows)
        return;
    const long id = load_element(ids, a.id_type, ids_at + row % a.id_count);
    const uint entry = clamp(id < 0 ? id + a.table_rows : id, 0L, (long)a.table_rows - 1);
    y += y_at + row * a.columns;

    for (uint i = get_local_id(0); i < a.columns; i += GROUP_SIZE) {
        const int element = load_element(table, a.table_type, table_at + entry * a.columns + i);
        float number = as_float(element);
        if (scales) {
            const uint channel = entry * a.scale_row_stride + i * a.scale_column_stride;
            const int zero_point = zero_points ? zero_points[zero_points_at + channel] : 0;
            number = (element - zero_point) * scales[scales_at + channel];
        }
        y[i] = a.accumulate ? y[i] + number : number;
    }
}
