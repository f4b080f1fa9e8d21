/* Small convolutional networks, spelled as files spell them. */
#ifndef QRT_TESTS_CNN_H
#define QRT_TESTS_CNN_H

#include "tests/support/running.h"

#define INTS(name, ...)                                                                            \
    ATTR_INTS(name, ((int64_t[]){__VA_ARGS__}), COUNT_OF(((int64_t[]){__VA_ARGS__})))

/* The input "x", [batch, channels, height, width], of which only the channels are fixed. */
value *cnn_input(builder *b, int64_t channels);

/* Random square kernels and a bias, named `name`. The padding keeps the size. */
value *cnn_conv(builder *b, const char *name, value *x, int64_t outputs, int64_t size,
                int64_t groups);

value *cnn_batch_norm(builder *b, value *x);

/* A stem and a MaxPool, two residual blocks of which one is depthwise, a global pool and a
 * classifier, with a BatchNormalization after each layer. Its input has three channels. */
graph *tiny_resnet(void);

/* Output 0 for this input "x". */
tensor cnn_run(const graph *g, const char *device_name, size_t threads, tensor x);

#endif
