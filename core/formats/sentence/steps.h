/* Reads one module that follows the Transformer, from its subfolder. For modules.c. */
#ifndef QRT_FORMATS_SENTENCE_STEPS_H
#define QRT_FORMATS_SENTENCE_STEPS_H

#include "core/formats/sentence/pooling.h"
#include "core/formats/sentence/settings.h"

#define MODULES_FILE "modules.json"

typedef struct module {
    const char *type; /* the class, without its package if that is sentence-transformers */
    const char *subfolder;
} module;

/* Appends the module to `p`, whose `width` and `name` describe the result of the modules so far. */
qrt_status step_read(arena *a, const model_folder *folder, const sentence_settings *s, module m,
                     pooling *p, qrt_error *error);

#endif
