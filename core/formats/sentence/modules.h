/* modules.json, in which sentence-transformers lists the steps of a model: the Transformer, which
 * is the graph, and then those that make its output into an embedding or into scores. Each `folder`
 * may be NULL, which is like one that has no such files. */
#ifndef QRT_FORMATS_SENTENCE_MODULES_H
#define QRT_FORMATS_SENTENCE_MODULES_H

#include "core/base/folder.h"
#include "core/formats/sentence/pooling.h"
#include "core/formats/sentence/settings.h"

bool folder_has_modules(const model_folder *folder);

/* Makes `folder` stand for the Transformer's subfolder, if the model is in one. */
void modules_enter_transformer(arena *a, model_folder *folder);

/* The folder of settings for a file in `path`. If `path` is the Transformer's subfolder, or has
 * one, the result has the files of both that subfolder and the whole model. NULL if `path` is. */
model_folder *modules_folder_around(arena *a, const char *path);

/* Whether modules.json lists a Pooling. sentence-transformers then takes the tokens' vectors from
 * the model, and ignores any head that config.json names. */
bool modules_pool_tokens(arena *a, const model_folder *folder);

/* Fails if the first module is not a Transformer. This explains why a folder holds no model. */
qrt_status modules_check_first(arena *a, const model_folder *folder, qrt_error *error);

/* Reads the steps after the Transformer, whose vectors have `width` numbers. With no such files,
 * the only step is the mean over the tokens. */
qrt_status modules_read_pooling(arena *a, const model_folder *folder, const sentence_settings *s,
                                size_t width, pooling *result, qrt_error *error);

/* Appends the folder's modules to an encoder, in place of any that qrt saved in it. The weights
 * belong to `a`. Adds nothing if the exporter has added their result, or if the graph's inputs
 * cannot say which tokens to pool. Nor does it if the modules are damaged or unsupported, since the
 * model can still run on tensors. */
void modules_add_to_graph(arena *a, const model_folder *folder, graph *g);

/* The files of sentence-transformers that qrt may read, whether they exist or not, as "NAME" or
 * "SUBFOLDER/NAME". */
qrt_status modules_list_files(arena *a, const model_folder *folder, entry_names *names,
                              qrt_error *error);

#endif
