# find_package(qrt) gives two targets: qrt::qrt for applications, and qrt::headers for plugins.
include("${CMAKE_CURRENT_LIST_DIR}/qrt-targets.cmake")
