/* The text of the files in kernels/, embedded at build time. */
#ifndef QRT_OPENCL_SOURCES_H
#define QRT_OPENCL_SOURCES_H

extern const char arguments_source[], common_source[], dot_source[], finish_source[],
    product_source[], window_source[];
extern const char attention_source[], attention_row_source[], dot_probe_source[],
    elementwise_source[], embedding_source[], epilogue_source[], gather_source[], gemm_source[],
    gemv_source[], layer_norm_source[], quantize_source[], reduce_source[], slide_source[],
    softmax_source[], top_tokens_source[];

#endif
