/* stb's code is compiled here, since the packaged library aborts on a failed assertion. */
#include "tasks/image/picture.h"

#define STBI_MALLOC malloc
#define STBI_REALLOC stb_grow
#define STBI_FREE free
#define STBI_ASSERT(condition) ((void)0)
#define STBIR_ASSERT(condition) ((void)0)
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_NO_STDIO
#define STBI_NO_LINEAR

#ifndef __clang_analyzer__
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#endif

#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
