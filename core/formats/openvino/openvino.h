/* OpenVINO's IR, versions 10 and 11: an .xml file of layers and a .bin file of weights. */
#ifndef QRT_FORMATS_OPENVINO_OPENVINO_H
#define QRT_FORMATS_OPENVINO_OPENVINO_H

#include "core/formats/model.h"

/* As onnx_read. `path` ends in ".xml". */
qrt_status openvino_read(arena *a, const char *path, model *m, qrt_error *error);

#endif
