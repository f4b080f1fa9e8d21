/* Finds the images whose channel factors can be folded into the Convs that make them.
 *
 * A positive factor passes through ReLU, LeakyReLU and pools, so the Conv before those can simply
 * give its results times the factors. The file then has plain QuantizeLinear nodes, which every
 * runtime fuses. Images that a residual or a pool joins must all have the same factors. */
#ifndef QRT_QUANT_CONV_FOLDING_H
#define QRT_QUANT_CONV_FOLDING_H

#include "quant/conv/statistics.h"

typedef struct image_family {
    LIST(const value *) members; /* in the graph's order */
    LIST(const image *) images;  /* those that calibration has, and the sums of residual layers */
    const layer_settings *settings;
} image_family;

typedef LIST(image_family) family_list;

/* `fixed` has, by node id, the settings of each Conv whose input gets a fixed scale, and NULL for
 * the other nodes. Gives the families that can be folded, in `a`. */
family_list foldable_families(arena *a, const graph *g, const conv_statistics *images,
                              const layer_settings *const *fixed);

/* Whether this reader can take an image whose factors have been folded. */
bool reads_folded(const use *u, const layer_settings *const *fixed);

/* Whether such a Conv reads the image, at once or through a pool. */
bool feeds_fixed_conv(const value *v, const layer_settings *const *fixed);

/* What decides an image's factors and grid, with the rest cleared. */
layer_settings ranging_settings(const layer_settings *settings);

#endif
