/* Lowerings for OpenVINO's layers. A layer's source node has only string attributes, as in the XML,
 * and its opset is the layer's version. */
#ifndef QRT_FORMATS_OPENVINO_LAYERS_H
#define QRT_FORMATS_OPENVINO_LAYERS_H

#include "core/formats/lower/source_node.h"

/* Each ends in a row with no name. */
extern const lowered_op arithmetic_layers[], shape_layers[], indexing_layers[], selection_layers[],
    spatial_layers[], signal_layers[], quantized_layers[], recurrent_layers[], control_layers[];

/* The families above, NULL-terminated. */
extern const lowered_op *const layer_families[];

/* ---- attributes.c: these record a failure if an attribute does not parse ---- */

/* Reading an attribute removes it from its list, and a body may be read again. */
attribute_list copy_attributes(arena *a, attribute_list list);

int64_t layer_int(source_node *src, const char *name, int64_t absent);
double layer_real(source_node *src, const char *name, double absent);
bool layer_flag(source_node *src, const char *name, bool absent);
qrt_type layer_type(source_node *src, const char *name, qrt_type absent);

/* The attribute's index in the NULL-terminated `choices`, ignoring case; 0 if it is absent. */
int layer_choice(source_node *src, const char *name, const char *const *choices);
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A comma-separated list of integers. A dynamic extent is -1. */
typedef struct integers {
    int count;
    int64_t of[MAX_SYMBOLIC_ELEMENTS];
} integers;
integers layer_ints(source_node *src, const char *name);

/* The elements of a small integer input; none if it is absent. Those that depend on data are
 * measured, if the builder `measures`. */
typedef struct dim_list {
    int count;
    const dim *of[MAX_SYMBOLIC_ELEMENTS];
} dim_list;
dim_list input_dims(source_node *src, size_t slot);

/* input_dims as an int64 vector, or NULL if the input is absent. */
value *input_vector(source_node *src, size_t slot);

/* The elements of an input that must be constant; none if it is absent. */
integers input_ints(source_node *src, size_t slot);

/* The value of an input that is one constant integer; 0 after a failure. */
int64_t input_int(source_node *src, size_t slot);

/* The elements of a constant, or of a constant cast to float, in `scratch`; otherwise NULL. */
const double *constant_reals(source_node *src, const value *v);

/* ---- windows.c ---- */

/* Convolution, ConvolutionBackpropData and their Group forms. */
value *lower_layer_convolution(source_node *src);

/* MaxPool and AvgPool. */
value *lower_layer_pool(source_node *src);

/* ---- quantized.c ---- */

/* If a Multiply scales an 8-bit constant that was converted to float, perhaps less a zero point,
 * returns the equivalent DequantizeLinear; otherwise NULL. */
value *dequantized_weights(source_node *src);

#endif
