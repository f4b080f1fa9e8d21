/* What stb's code calls in qrt. */
#ifndef QRT_TASKS_IMAGE_STB_H
#define QRT_TASKS_IMAGE_STB_H

#include <stddef.h>

/* realloc, limited to what the picture that this thread is decoding can need. */
void *stb_grow(void *buffer, size_t size);

#endif
