/* OpenVINO's layers as lowered ops. A draft's attributes are the layer's texts, and its opset is
 * the layer's own version. */
#ifndef QRT_FORMATS_OPENVINO_LAYERS_H
#define QRT_FORMATS_OPENVINO_LAYERS_H

#include "core/formats/lower/source_node.h"

/* Each ends in a row with no name. */
extern const lowered_op arithmetic_layers[], shape_layers[], spatial_layers[], quantized_layers[],
    recurrent_layers[];

/* The families above, NULL-terminated. */
extern const lowered_op *const layer_families[];

/* ---- attributes.c ---- A text that does not parse fails the draft. */

int64_t layer_int(source_node *d, const char *name, int64_t absent);
double layer_real(source_node *d, const char *name, double absent);
bool layer_flag(source_node *d, const char *name, bool absent);
qrt_type layer_type(source_node *d, const char *name, qrt_type absent);

/* The index among NULL-terminated `choices`, in any letter case; 0 if absent. */
int layer_choice(source_node *d, const char *name, const char *const *choices);
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Integers with commas between them; an extent that varies is -1. */
typedef struct integers {
    int count;
    int64_t of[2 * QRT_MAX_RANK];
} integers;
integers layer_ints(source_node *d, const char *name);

/* An input that follows from constants and shapes alone. Absent, it has no elements. */
typedef struct dim_list {
    int count;
    const dim *of[2 * QRT_MAX_RANK];
} dim_list;
dim_list input_dims(source_node *d, size_t slot);

/* The same as an int64 vector, or NULL if it is absent. */
value *input_vector(source_node *d, size_t slot);

/* The one constant element of such an input; 0 after a failure. */
int64_t input_int(source_node *d, size_t slot);

/* The elements of a constant or of a Cast of one, in the draft's scratch; else NULL. */
const double *constant_reals(source_node *d, const value *v);

/* ---- quantized.c ---- */

/* If the draft's Multiply scales constant bytes that were converted, and perhaps centred, its
 * result as a DequantizeLinear; else NULL. */
value *dequantized_weights(source_node *d);

#endif
