# Writes to OUTPUT the C that defines, for each of FILES, the string that driver/sources.h declares:
# kernels/gather.cl becomes gather_source.

set(text "#include \"driver/sources.h\"\n")
foreach(file ${FILES})
  get_filename_component(name ${file} NAME_WE)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}")
  string(APPEND text "const char ${name}_source[] = {${bytes}0};\n")
endforeach()
file(WRITE ${OUTPUT} "${text}")
