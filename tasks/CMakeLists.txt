qrt_library(tasks)
# Nettle is for Base64.
target_link_libraries(qrt_tasks PUBLIC qrt_core
  PRIVATE qrt_needs::csv qrt_needs::jpeg qrt_needs::png qrt_needs::webp)
