/* Writes safetensors files of seeded random weights. */
#ifndef QRT_TESTS_CHECKPOINT_H
#define QRT_TESTS_CHECKPOINT_H

#include "core/base/json.h"
#include "tests/support/test.h"

typedef struct checkpoint {
    json_t *header;
    LIST(float) elements;
    uint32_t random;
} checkpoint;

checkpoint checkpoint_begin(void);

/* A matrix, or a vector if `columns` is 0, of numbers within `spread` of `centre`. */
void checkpoint_add(checkpoint *c, const char *layer, const char *part, int rows, int columns,
                    float centre, float spread);

/* As the folder's model.safetensors. */
void checkpoint_save(const checkpoint *c, const char *folder);

FILE *create_file(const char *folder, const char *name);

#endif
