/* Finds the model at a path and reads it, and writes a model. */
#ifndef QRT_FORMATS_MODEL_H
#define QRT_FORMATS_MODEL_H

#include "core/formats/model_folder.h"
#include "core/formats/reading.h"
#include "core/graph/seq2seq.h"

/* The files of an encoder-decoder model, as Optimum names them. */
#define ENCODER_FILE "encoder_model.onnx"
#define DECODER_FILE "decoder_model.onnx"
#define DECODER_WITH_PAST_FILE "decoder_with_past_model.onnx"
#define MERGED_DECODER_FILE "decoder_model_merged.onnx"
#define SHARED_WEIGHTS_FILE "model.onnx_data"

/* Lists the files of a folder that qrt wrote. */
#define MARKER_NAME "qrt.json"

/* Optimum's names for what passes from the encoder to the decoder. */
#define ENCODED_OUTPUT "last_hidden_state"
#define ENCODED_INPUT "encoder_hidden_states"
#define ENCODED_MASK_INPUT "encoder_attention_mask"

/* What an input of a text model holds. */
typedef enum input_role {
    ROLE_NONE,
    ROLE_IDS,
    ROLE_MASK,
    ROLE_TYPES,
    ROLE_POSITIONS,
    ROLE_ZEROS /* does not affect the answer, like the sample ids of TensorFlow's BERT */
} input_role;

/* The role that exporters mean by an input's name, or ROLE_NONE. */
input_role role_of_name(const char *name);

typedef struct model {
    graph *graph;         /* with shapes inferred, and not yet simplified */
    model_folder *folder; /* NULL for a bare file */
    /* Where to look for the settings that `folder` lacks, in order: the files packed into the
     * model, or else those beside a bare file and above an exporter's subfolder. */
    LIST(model_folder *) elsewhere;
    bool is_checkpoint; /* the graph was built from config.json */
    bool generates;     /* it is an encoder and a decoder, joined as graph/seq2seq.h describes */
    LIST(const char *) files;       /* those that hold the graph and its weights */
    size_t bytes;                   /* their total size */
    LIST(const char *) unsupported; /* the distinct ops that made reading fail */
    model_origin origin;
} model;

/* Reads an ONNX file, an OpenVINO .xml file or a folder; docs/models.md gives the order in which a
 * folder's files are tried. An encoder and a decoder are joined as graph/seq2seq.h describes, and
 * sentence-transformers' modules become one more output (sentence/modules.h). All memory and open
 * files belong to `a`. After a failure the graph is NULL, except that a model with `unsupported`
 * ops keeps a graph that has only its inputs. */
qrt_status model_read(arena *a, const char *path, model *m, qrt_error *error);

/* The part of model_read that reads one .onnx or .xml file. An input whose rank the file does not
 * give gets the first rank with which the model loads. A model that fails to load under the shape
 * rules' assumptions is read without them. */
qrt_status model_read_file(arena *a, const char *path, model *m, qrt_error *error);

/* Reads the graph of a model whose origin has a path again, as `r` asks. Only the graph, the origin
 * and the files of `m` are set. `first` and `r` must outlast it. Thread-safe. */
qrt_status model_read_again(arena *a, const model_origin *first, const model_reading *r, model *m,
                            qrt_error *error);

/* How many of the graph's inputs, from the first, a sample fills. Generation fills the rest. */
static inline size_t model_sample_inputs(const model *m)
{
    return m->generates ? SEQ2SEQ_DECODER_IDS : m->graph->inputs.count;
}

/* For readers: adds a file to the model's `files` and `bytes`, unless it is there. */
void model_count_file(arena *a, model *m, const char *path);

/* For readers: adds an op to `unsupported`, unless `seen`, which starts empty, has it. */
void model_note_unsupported(arena *a, model *m, map *seen, const char *op);

/* Fails with a message that lists the `unsupported` ops. */
qrt_status model_refuse_unsupported(const model *m, qrt_error *error);

/* Writes the optimized graph of a model that generates into `folder`, which exists:
 * ENCODER_FILE, DECODER_FILE and DECODER_WITH_PAST_FILE, with their weights once in
 * SHARED_WEIGHTS_FILE. Each file appears whole or not at all. Other graphs go to onnx_write. */
qrt_status model_write_seq2seq(const graph *g, const char *folder, qrt_error *error);

/* As onnx_read, for OpenVINO's IR, versions 10 and 11: an .xml file of layers, which `path` names,
 * and a .bin file of weights. */
qrt_status openvino_read(arena *a, const char *path, model *m, qrt_error *error);
qrt_status openvino_read_from(arena *a, const char *path, const model_origin *origin, model *m,
                              qrt_error *error);

/* Joins an encoder and a decoder (merged, or without a past) into the graph of graph/seq2seq.h. The
 * decoder with a past is redundant and is not read. Otherwise like model_read. */
qrt_status optimum_read(arena *a, const char *encoder_path, const char *decoder_path, model *m,
                        qrt_error *error);

#endif
