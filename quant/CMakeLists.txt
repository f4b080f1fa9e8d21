qrt_library(quant)
target_link_libraries(qrt_quant PUBLIC qrt_core)
# Fused multiply-adds double its speed, and no answer that qrt promises depends on its last bits.
set_source_files_properties(tiles.c PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
