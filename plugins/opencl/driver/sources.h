/* The text of the files in kernels/, embedded at build time. */
#ifndef QRT_OPENCL_SOURCES_H
#define QRT_OPENCL_SOURCES_H

extern const char arguments_source[], common_source[], dot_source[], finish_source[];
extern const char attention_source[], dot_probe_source[], elementwise_source[], embedding_source[],
    epilogue_source[], gather_source[], gemm_int8_source[], layer_norm_source[], quantize_source[],
    reduce_source[], softmax_source[];

#endif
