/* qrt for devices. A plugin is a shared object that includes this header, links nothing of qrt,
 * and exports qrt_plugin_entry.
 *
 *     open -> claim each node -> compile a partition -> bind an instance -> run, run, ...
 *
 * Compatibility. A struct that starts with `size` only ever grows at its end, and lists of such
 * structs are lists of pointers; the other structs never change.
 *
 * Versions. A version of an op is a closed set of forms: the inputs, attributes, element types and
 * annotations that the op had in the release that introduced the version, with their meanings. Any
 * form that a later release adds, such as 4-bit weights or a new field of qrt_quant, comes under a
 * higher version. Each node has the lowest version that expresses it, so a node that uses nothing
 * new keeps its version in every release. `claim` must decline a version higher than the plugin
 * knows, and should test that before it reads the operands. Within a known version, it must still
 * decline each form that the plugin does not implement. Every node has version 1, except:
 *
 *   Conv             2 if x has a pre-scale, and 3 if x is QRT_PER_RUN
 *   Resize           2 if its scales are computed; the attribute `values` then repeats its shape
 *   RNN, GRU, LSTM   2 with `activations`, `clip` or `input_forget`
 *
 * Arithmetic. Quantizing rounds half to even and saturates; it may multiply by a reciprocal in
 * place of dividing. Integer products accumulate exactly in int32. A row's result does not depend
 * on the thread count, on the other samples or on masked keys to its right.
 *
 * Ops. ONNX's ops keep their names and their newest inputs and attributes. Plugins never see ops
 * that only reinterpret a shape: two operands of different shapes share a buffer instead.
 * qrt's own ops follow; `?` marks an input that may be NULL.
 *
 *   Linear(x [..., K], weight, bias [N]?, residual [..., N]?) -> [..., N]
 *       activation(x weight + bias) + residual. `weight` is a constant [K, N], or [N, K] when
 *       the attribute `transposed` is 1, and `bias` is a constant. `activation` is "none", "relu",
 *       "gelu", "gelu_tanh", "tanh" or "silu". In INT8, x has an annotation and weight is an
 *       annotated integer constant; the product of the scales multiplies the exact integer sum.
 *       `relaxed` = 1, as in calibration, allows FP32 operands to be rounded to 16 bits, with
 *       a separate scale for each row of x and each column of weight.
 *
 *   Conv(x [B, pixels..., C], weight [M, C/group, kernel...], bias [M]?,
 *        residual [B, pixels..., M]?) -> [B, pixels..., M]
 *       ONNX's Conv, with its attributes, over one to three spatial axes, but channels-last. Then,
 *       each only if the node asks for it:
 *         1. `sum_scale` and `sum_zero_point` quantize the result to uint8 and dequantize it;
 *         2. the residual is added;
 *         3. `activation` is one of Linear's, "hardswish", or "leaky_relu" with the slope `alpha`;
 *         4. `min` and `max` clip it.
 *       INT8 is as in Linear, with the weight's scales along axis 0; padding is the zero point. x
 *       and the residual are quantized per tensor, and from version 2 x may have a pre-scale. From
 *       version 3, x may instead be QRT_PER_RUN. If a tensor's readers all share one annotation, a
 *       plugin may store only its quantized values.
 *
 *   MaxPool(x [B, pixels..., C]), AveragePool(x [B, pixels..., C]) -> [B, pixels..., C]
 *       ONNX's, but channels-last. x may have an annotation per tensor, with no pre-scale. With no
 *       attributes, the window is the whole image. MaxPool's indices, if wanted, are those that
 *       ONNX would give.
 *
 *   GridSample(x [B, pixels..., C], grid [B, points..., axes]) -> [B, points..., C]
 *   RoiAlign(x [B, H, W, C], rois [R, 4], batch_indices [R]) -> [R, rows, columns, C]
 *       ONNX's, but channels-last. As in PyTorch, GridSample's padding applies to each pixel that
 *       is read, not to the coordinate. For a batch index outside x, fail or clamp.
 *
 *   DFT(x, dft_length?)
 *       ONNX's, with `axis` as an attribute.
 *
 *   Random(key, shape) -> FP32
 *       Element 32 b + 16 w + i, for w < 2 and i < 16, comes from Threefry-2x32-20 of the counter
 *       16 b + i under the int64 scalar `key`, both taken low word first. With u0 and u1 the top 24
 *       bits of the two resulting words over 2^24, it is uw or, if `normal` is 1,
 *       sqrt(-2 ln(1 - u0)) times the cosine (w = 0) or sine (w = 1) of 2 pi u1.
 *
 *   GroupNormalization(x [B, C, pixels...] or [B, pixels..., C], scale [C], bias [C])
 *       ONNX's, with `num_groups` and `epsilon`, but the channels are along `axis`, which is 1 (the
 *       default) or the last. Without `num_groups`, each channel is a group: InstanceNormalization.
 *
 *   Attention(q [B, Sq, H*D], k [B, Sk, H*D], v [B, Sk, H*Dv], key_bias [B, Sk]?, bias?,
 *             q_offsets?, kv_offsets?) -> [B, Sq, H*Dv]
 *       softmax(scale q k' + key_bias + bias) v for each sample and each of H = `heads` heads,
 *       with both biases added in FP32. `bias` has rank 4 and broadcasts to [B, H, Sq, Sk]. A
 *       masked key has a key_bias of -1e4 or less, which may be -FLT_MAX, and every key of a
 *       sample may be masked. Offsets are int32 [B + 1] and make their operands packed: with
 *       kv_offsets, k, v and key_bias are [1, T, ...] and sample b owns rows offsets[b] up to
 *       offsets[b + 1]; q_offsets does the same for q and the result, and comes only with
 *       kv_offsets. Packed attention has no `bias`. `max_keys`, a dimension, bounds the keys and
 *       the packed queries of one sample. `relaxed` = 1 says that q, k and v come from INT8
 *       products, and allows lower precision where accuracy holds. `scale` is 1 when absent.
 *       A query with no keys, or whose scores are all minus infinity, gives zeros.
 *       `score_grid` and `weight_grid`, if present, are quantization parameters, as the two floats
 *       {scale, zero point}, for a uint8 QDQ of the unscaled q k' and of the softmax's result.
 *
 *   CachedAttention(q [R, 1, H*D], k [R, 1, H*D], v [R, 1, H*Dv], cache [C, H*(D+Dv)],
 *                   entries [R, L], bias?) -> [R, 1, H*Dv]
 *       One step of decoding for each of R rows. Stores row r's k and v as entry entries[r][L-1] of
 *       `cache`, and is then Attention over the L >= 1 entries that entries[r] lists, in order.
 *       `bias` has rank 4 and broadcasts to [R, H, 1, L]; `heads`, `scale` and `relaxed` are
 *       Attention's. `cache` is an FP32 input of the partition that this node alone reads, and
 *       writes in place. Entry i lies within row i, in any layout that the device chooses, and
 *       stays there for later runs on that device. `entries` is int32. Those that a run stores are
 *       distinct, and earlier runs stored the rest. For an entry outside the cache, fail or clamp.
 *
 *   TopTokens(logits [R, 1.., V], banned [R, M]?) -> scores [R, k], ids [R, k]
 *       The int32 indices of each row's `k` (a dimension) greatest logits, the greatest first and
 *       the lower index first among equals, and the row's LogSoftmax at them. An index that the
 *       int32 `banned` lists for the row counts in the softmax but is not chosen; an index outside
 *       [0, V) there is padding. A logit that is NaN or minus infinity is not chosen either. Where
 *       choices run out, the id is -1 and the score is minus infinity.
 *
 *   Recurrence(x [T, B, D*G*H], weight [D*G*H, H], bias [D*H]?, lengths [B]?, h [D, B, H]?,
 *              c [D, B, H]?, peepholes [D, 3*H]?) -> y [T, B, D*H], h [D, B, H], c [D, B, H]
 *       ONNX's RNN, GRU or LSTM, as `cell` says, with its attributes, for D directions, G gates and
 *       H = `hidden_size`. Only an LSTM has c and peepholes. x is already the input's product with
 *       W, plus both biases. The exception is `bias`, which only a GRU has: a constant that is
 *       added to the product of the state with the hidden gate's weights. `weight` is R, a constant
 *       in FP32 or annotated along axis 0. With `layout` = 1, x and y have B before T; the states
 *       are unchanged. `activations` is one text with commas, of Sigmoid, Tanh, Relu and
 *       HardSigmoid, and each HardSigmoid takes the next `activation_alpha` and `activation_beta`.
 *       `clip` does not apply to c. y is 0 past a sample's length, and a length of 0 gives final
 *       states of 0. For a length outside [0, T], fail. Before a product with 8-bit weights, each
 *       sample's state may be rounded to 15 bits with a scale of its own. `relaxed` = 1 allows 8
 *       bits there, and an error of 1e-4 in the activations.
 *
 *   Embedding(table [V, N], ids [...], table, ids, ...) -> [..., N]
 *       The sum, from left to right, of one to four lookups. Tables are constants, in FP32 or
 *       annotated integers. Ids are int32 or int64; negative ones count from the end. An ids
 *       operand may have fewer elements than the result has rows, and row r then uses element
 *       r modulo its count. For an id outside its table, fail or clamp.
 *
 *   Broadcast(x, shape) -> shape
 *       ONNX's Expand to a shape of x's rank, where an extent of x that varies may be 1 in one run
 *       and the result's in another. In any other op, such an extent is always the result's.
 *
 *   GatherRows(x [A, B, ...], index [C, D]) -> [C, D, ...]
 *       Row i of the result is row index[i] of x's A*B rows, or zeros where the int32 index is -1.
 *       Core makes the indices, and they are in range. */
#ifndef QRT_PLUGIN_H
#define QRT_PLUGIN_H

#include "qrt.h"

#include <stdbool.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define QRT_PLUGIN_ABI 1
#define QRT_MAX_RANK 8

/* ---- The graph, read-only and valid until its program is released ---- */

/* A dimension is an index into the table of extents that `bind` and `run` receive. Equal indices
 * always have equal extents. */
typedef int32_t qrt_dim;

typedef enum qrt_granularity {
    QRT_PER_TENSOR = 0,
    QRT_PER_CHANNEL = 1, /* one scale for each index along `axis` */
    /* `scales` is NULL. At run time each row along the last axis, after the pre-scale, gets the
     * scale max(max(x, 1e-30) / above, max(-x) / below). For QRT_I8, above and below are 127 and
     * there is no zero point. QRT_U8 has one zero point z, from 1 to 127; above is 255 - z and
     * below is z. */
    QRT_PER_ROW = 2,
    /* QRT_U8, with the scale and zero point that ONNX's DynamicQuantizeLinear finds for the whole
     * tensor in each run, so rows affect each other. `scales` and `pre_scale` are NULL. */
    QRT_PER_RUN = 3
} qrt_granularity;

/* An annotation: an operand's quantization parameters. For an integer constant q, the node sees
 * (q - zero_point) * scale. A float operand x is first quantized, with a pre-scale that the weights
 * already undo, to q = saturate(round(x * pre_scale / scale) + zero_point). */
typedef struct qrt_quant {
    size_t size;
    qrt_type type; /* QRT_U8 or QRT_I8 */
    qrt_granularity granularity;
    int32_t axis; /* not negative */
    const float *scales;
    const int32_t *zero_points; /* as many as scales, or NULL for all zero */
    const float *pre_scale;     /* by index of the last axis, of either sign; NULL for ones */
} qrt_quant;

typedef struct qrt_operand {
    size_t size;
    qrt_type type;
    size_t rank;
    int64_t shape[QRT_MAX_RANK]; /* -1 where the extent is known only at run time */
    qrt_dim dims[QRT_MAX_RANK];
    qrt_dim count;          /* the product of dims */
    const void *constant;   /* the elements, which may be unaligned; NULL if not a constant */
    int32_t buffer;         /* index in the partition's buffers; -1 for a constant, and in claim */
    const qrt_quant *quant; /* or NULL. Nodes that quantize one tensor alike share the pointer */
} qrt_operand;

typedef enum qrt_attribute_kind {
    QRT_ATTRIBUTE_INTS = 0,
    QRT_ATTRIBUTE_FLOATS = 1,
    QRT_ATTRIBUTE_TEXT = 2,
    QRT_ATTRIBUTE_DIMS = 3 /* `ints` holds qrt_dim indices */
} qrt_attribute_kind;

/* A scalar is a list of one. */
typedef struct qrt_attribute {
    const char *name;
    qrt_attribute_kind kind;
    size_t count;
    const int64_t *ints;
    const float *floats;
    const char *text;
} qrt_attribute;

typedef struct qrt_node {
    size_t size;
    const char *name;
    const char *op;
    uint32_t version;
    size_t input_count, output_count, attribute_count;
    const qrt_operand *const *inputs; /* an absent input or output is NULL */
    const qrt_operand *const *outputs;
    const qrt_attribute *attributes;
} qrt_node;

/* Storage for one tensor. Core supplies a partition's inputs and outputs at each run, and they
 * never overlap. The plugin lays out the other buffers, or fuses them away. */
typedef struct qrt_buffer {
    size_t size;
    size_t element_bytes;
    qrt_dim count;
    size_t first_node, last_node; /* its writer (0 for an input) and its last reader or writer */
} qrt_buffer;

typedef struct qrt_partition {
    size_t size;
    size_t node_count;
    const qrt_node *const *nodes; /* in an order that can be run */
    size_t input_count, output_count, buffer_count;
    const qrt_buffer *const *buffers; /* the inputs, then the outputs, then the rest */
    size_t dim_count;                 /* the length of every table of extents */
    /* Unless this is set, a GELU whose result is only read quantized may be off by 3e-5, and such a
     * SiLU by 1.1e-4. A core whose `size` ends before this member lacks it. */
    bool exact;
} qrt_partition;

/* ---- Running ---- */

/* Threads, owned by core, on loan for one call. */
typedef struct qrt_team qrt_team;
struct qrt_team {
    size_t size;
    size_t threads;
    /* Calls `work` once on each thread, the caller being thread 0, and returns when all have. */
    void (*enter)(qrt_team *team, void (*work)(void *context, size_t thread), void *context);
    /* Inside `work`: returns once every thread has called it, with their writes visible. */
    void (*barrier)(qrt_team *team);
};

/* An address: `offset` bytes into a handle from the plugin's `alloc` or, if the plugin has no
 * `alloc`, into host memory. It is aligned to the element's size. */
typedef struct qrt_memory {
    void *handle;
    size_t offset;
} qrt_memory;

/* The strings are static. A node fused into another reports its kernel and no time. */
typedef struct qrt_timing {
    const char *kernel;
    const char *precision; /* "int8", "fp32", ... */
    double seconds;
} qrt_timing;

typedef struct qrt_run {
    size_t size;
    const int64_t *extents;   /* by qrt_dim; may hold zeros */
    const qrt_memory *memory; /* of the partition's inputs and outputs, by buffer index */
    qrt_team *team;
    qrt_timing *profile; /* NULL, or one for each node, to be filled before `run` returns */
    /* A long run may poll this, from any thread, and give up with QRT_CANCELLED. */
    bool (*cancelled)(const struct qrt_run *run);
} qrt_run;

/* ---- What core offers; every call is thread-safe ---- */

/* Memory that is in use from step `first` to step `last`, both included. */
typedef struct qrt_block {
    size_t bytes, first, last;
    size_t offset; /* set by `plan` */
} qrt_block;

typedef struct qrt_host {
    size_t size;
    uint32_t abi;
    /* Uninitialised and aligned to 64 bytes, or NULL. `free` accepts NULL. */
    void *(*alloc)(size_t bytes);
    void (*free)(void *memory);
    void (*log)(qrt_log_level level, const char *message);
    /* Places blocks, at multiples of `alignment`, so that those in use together do not overlap. */
    qrt_status (*plan)(qrt_block *blocks, size_t count, size_t alignment, size_t *total_bytes);
    /* Does nothing. To save memory, set the plugin's `reads_weights`. */
    void (*evict)(const void *constant, size_t bytes);
    /* A cache on disk, shared between processes. `key` is any text, of any length, that determines
     * the bytes. Loading gives NULL for a missing or damaged entry, or memory to `free`. Storing
     * may silently do nothing. */
    void *(*cache_load)(const char *key, size_t *bytes);
    void (*cache_store)(const char *key, const void *data, size_t bytes);
    /* For a plugin with `reads_weights`. `*elements` points at `bytes` bytes within a constant. If
     * they are in the model's file, this copies them into `buffer`, and points `*elements` there.
     * Fails with QRT_IO if the file has been overwritten. A core whose `size` ends before this
     * member lacks it, and has every constant in memory. */
    qrt_status (*read)(const void **elements, size_t bytes, void *buffer, qrt_error *error);
} qrt_host;

/* ---- What a plugin offers ---- */

typedef enum qrt_device_kind {
    QRT_KIND_CPU = 0, /* runs on the host's own processors */
    QRT_KIND_GPU = 1,
    QRT_KIND_ACCELERATOR = 2
} qrt_device_kind;

/* Core zeroes it and sets `size`; `open` fills the rest with strings that last until `close`. */
typedef struct qrt_device_info {
    size_t size;
    qrt_device_kind kind;
    const char *full_name;
    const char *isa;         /* the instructions behind the integer products */
    const char *precisions;  /* "fp32 int8" */
    const char *fingerprint; /* changes with the hardware, the driver or the plugin */
    uint64_t memory_bytes;   /* 0 if it uses the host's */
    bool only_when_named;    /* AUTO uses it only if its list of candidates names it */
} qrt_device_info;

/* A device and a program may be used by several threads at once, an instance by one at a time.
 * `error` is never NULL. A call that fails leaves nothing to release. */
typedef struct qrt_plugin {
    size_t size;
    uint32_t abi;     /* QRT_PLUGIN_ABI */
    const char *name; /* what users write after -d */

    /* Opens device `index`. `options` is {key, value, ..., NULL}, from plugins.ini. Returns
     * QRT_NOT_FOUND past the last device; for index 0, the message then says why there is none. */
    qrt_status (*open)(size_t index, const char *const *options, qrt_device_info *info,
                       void **device, qrt_error *error);
    void (*close)(void *device);

    /* Returns NULL to take the node, or a static string that says why not. */
    const char *(*claim)(void *device, const qrt_node *node);

    qrt_status (*compile)(void *device, const qrt_partition *partition, qrt_team *team,
                          void **program, qrt_error *error);

    /* Makes an instance for teams of `threads` and extents up to `capacity`, which is valid during
     * this call. Its entries are separate bounds: a count may be below the product of its dims. */
    qrt_status (*bind)(void *program, const int64_t *capacity, size_t threads, void **instance,
                       qrt_error *error);

    /* Allocates nothing. A device that has `wait` may return with the work only enqueued. */
    qrt_status (*run)(void *instance, const qrt_run *run, qrt_error *error);

    /* Frees a program or an instance. Instances go before their program. */
    void (*release_program)(void *program);
    void (*release_instance)(void *instance);

    /* A device with its own memory has all five; any other has none. Transfers are ordered with the
     * instance's runs, and may return once enqueued. Core leaves their host memory alone until
     * `wait`, which it calls even after a failure, and which must leave no work pending. */
    qrt_status (*alloc)(void *device, size_t bytes, void **handle, qrt_error *error);
    void (*free)(void *device, void *handle);
    qrt_status (*upload)(void *instance, qrt_memory to, const void *from, size_t bytes,
                         qrt_error *error);
    qrt_status (*download)(void *instance, void *to, qrt_memory from, size_t bytes,
                           qrt_error *error);
    qrt_status (*wait)(void *instance, qrt_error *error);

    /* Core keeps in memory every constant that it shows to a plugin. A plugin that makes its own
     * copies sets this, and then reads these operands only through the host's `read`: the weights
     * of Linear, Conv and Recurrence and, on a device with its own memory, the tables of Embedding.
     * On any other device, it reads only those rows of such a table that a run's ids pick. */
    bool reads_weights;
} qrt_plugin;

/* The one symbol that a plugin exports. Both tables last as long as the process. Keep it trivial,
 * and compile it with no flags for a particular instruction set. */
QRT_API const qrt_plugin *qrt_plugin_entry(const qrt_host *host);

/* ---- Conveniences ---- */

static inline const qrt_operand *qrt_node_input(const qrt_node *node, size_t index)
{
    return index < node->input_count ? node->inputs[index] : NULL;
}

static inline const qrt_attribute *qrt_node_attribute(const qrt_node *node, const char *name)
{
    for (size_t i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, name) == 0)
            return &node->attributes[i];
    return NULL;
}

static inline int64_t qrt_node_int(const qrt_node *node, const char *name, int64_t absent)
{
    const qrt_attribute *found = qrt_node_attribute(node, name);
    return found && found->ints && found->count ? found->ints[0] : absent;
}

static inline float qrt_node_float(const qrt_node *node, const char *name, float absent)
{
    const qrt_attribute *found = qrt_node_attribute(node, name);
    return found && found->floats && found->count ? found->floats[0] : absent;
}

static inline const char *qrt_node_text(const qrt_node *node, const char *name, const char *absent)
{
    const qrt_attribute *found = qrt_node_attribute(node, name);
    return found && found->text ? found->text : absent;
}

#ifdef __cplusplus
}
#endif

#endif
