/* The ops of the domain ai.onnx.ml keep their parameters in attributes, not in inputs. */
#ifndef QRT_FORMATS_LOWER_ML_LISTS_H
#define QRT_FORMATS_LOWER_ML_LISTS_H

#include "core/formats/lower/source_node.h"

/* Reads a list of integers or floats as a constant vector. NULL if it is absent or empty. */
value *source_list(source_node *src, const char *name, attribute_kind kind);

/* Fails, naming the attribute, if there is one of that name with any text in it. */
void source_refuse_strings(source_node *src, const char *name);

/* Input 0 as FP32 [samples, features]. A vector is one sample. */
value *source_samples(source_node *src);

#endif
