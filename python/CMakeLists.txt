# The package `qrt`. Under pip this installs the wheel's contents. With the tests it lays the
# package out in the build tree, where PYTHONPATH=build/python finds it.

# A sanitizer's runtime would have to be loaded before Python is.
if(NOT SKBUILD AND (NOT QRT_TESTS OR QRT_SANITIZE OR CMAKE_CROSSCOMPILING))
  return()
endif()

find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND AND SKBUILD)
  message(FATAL_ERROR "qrt needs Python's headers, which are missing. On Debian or Ubuntu:\n"
    "  sudo apt-get install python3-dev\n")
elseif(NOT Python_FOUND)
  message(STATUS "Not building the Python package: it needs Python 3.11 or later, with its headers")
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/qrt)
file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(qrt_python MODULE ${sources})
set_target_properties(qrt_python PROPERTIES
  PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY $<1:${package}>)
target_compile_definitions(qrt_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(qrt_python PRIVATE qrt::qrt Python::Module)
qrt_warnings(qrt_python)

if(NOT SKBUILD)
  file(MAKE_DIRECTORY ${package})
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/qrt qrt/*.py* qrt/py.typed)
  foreach(module ${modules})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/qrt/${module} ${package}/${module} SYMBOLIC)
  endforeach()
  return()
endif()

find_program(QRT_PATCHELF patchelf NO_CACHE)
if(NOT QRT_PATCHELF)
  message(FATAL_ERROR "qrt's wheel needs patchelf, which is missing:\n  pip install patchelf\n")
endif()

# pyproject.toml installs this component after `runtime`, both into the package's folder. The file
# that ends the command stands for the library that is compiled in.
install(TARGETS qrt_python DESTINATION . COMPONENT python)
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
  [[${Python_EXECUTABLE}]] [[${CMAKE_CURRENT_SOURCE_DIR}/bundle.py]] [[${QRT_PATCHELF}]]
  \"\${CMAKE_INSTALL_PREFIX}\" [[${QRT_NANOPB_LIBRARY}]])"
  COMPONENT python)
