/* The numbers that onnx.proto gives to the fields that qrt reads or writes. */
#ifndef QRT_FORMATS_ONNX_SCHEMA_H
#define QRT_FORMATS_ONNX_SCHEMA_H

/* The metadata that marks a file as qrt's. The version rises only if an older qrt would misread. */
#define FORMAT_VERSION_KEY "qrt.format_version"
#define FORMAT_VERSION 1

enum {
    MODEL_IR_VERSION = 1,
    MODEL_PRODUCER_NAME = 2,
    MODEL_GRAPH = 7,
    MODEL_OPSET_IMPORT = 8,
    MODEL_METADATA = 14
};

enum { OPSET_DOMAIN = 1, OPSET_VERSION = 2 };

enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };

enum {
    GRAPH_NODE = 1,
    GRAPH_NAME = 2,
    GRAPH_INITIALIZER = 5,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    GRAPH_SPARSE_INITIALIZER = 15
};

enum {
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_NAME = 3,
    NODE_OP_TYPE = 4,
    NODE_ATTRIBUTE = 5,
    NODE_DOMAIN = 7
};

enum {
    ATTRIBUTE_FIELD_NAME = 1,
    ATTRIBUTE_FIELD_FLOAT = 2,
    ATTRIBUTE_FIELD_INT = 3,
    ATTRIBUTE_FIELD_STRING = 4,
    ATTRIBUTE_FIELD_TENSOR = 5,
    ATTRIBUTE_FIELD_GRAPH = 6,
    ATTRIBUTE_FIELD_FLOATS = 7,
    ATTRIBUTE_FIELD_INTS = 8,
    ATTRIBUTE_FIELD_TYPE = 20
};

/* Values of ATTRIBUTE_FIELD_TYPE. */
enum {
    HOLDS_FLOAT = 1,
    HOLDS_INT = 2,
    HOLDS_STRING = 3,
    HOLDS_TENSOR = 4,
    HOLDS_FLOATS = 6,
    HOLDS_INTS = 7
};

enum {
    TENSOR_DIMS = 1,
    TENSOR_DATA_TYPE = 2,
    TENSOR_FLOAT_DATA = 4,
    TENSOR_INT32_DATA = 5,
    TENSOR_INT64_DATA = 7,
    TENSOR_NAME = 8,
    TENSOR_RAW_DATA = 9,
    TENSOR_DOUBLE_DATA = 10,
    TENSOR_UINT64_DATA = 11,
    TENSOR_EXTERNAL_DATA = 13,
    TENSOR_DATA_LOCATION = 14
};

enum { LOCATION_EXTERNAL = 1 };

enum { VALUE_INFO_NAME = 1, VALUE_INFO_TYPE = 2 };
enum { TYPE_TENSOR = 1 };
enum { TENSOR_TYPE_ELEMENT = 1, TENSOR_TYPE_SHAPE = 2 };
enum { SHAPE_DIM = 1 };
enum { DIMENSION_VALUE = 1, DIMENSION_PARAM = 2 };

#endif
