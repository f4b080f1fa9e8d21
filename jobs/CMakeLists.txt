qrt_library(jobs)
target_link_libraries(qrt_jobs PUBLIC qrt_tasks qrt_quant qrt_core)
