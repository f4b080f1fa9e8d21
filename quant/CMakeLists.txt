qrt_library(quant)
target_link_libraries(qrt_quant PUBLIC qrt_core)
