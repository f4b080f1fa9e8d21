/* Finds the feature maps whose channel factors can be folded into the Convs that produce them.
 *
 * A positive factor commutes with ReLU, LeakyReLU and pools, so the Conv before those can output
 * its results times the factors. The file then has plain QuantizeLinear nodes, which every runtime
 * fuses. Feature maps joined by a residual or a pool need the same factors: they are a factor
 * group. */
#ifndef QRT_QUANT_CONV_FOLDING_H
#define QRT_QUANT_CONV_FOLDING_H

#include "quant/calibrate/conv_statistics.h"

typedef struct factor_group {
    LIST(const value *) members;    /* in the graph's order */
    LIST(const feature_map *) maps; /* the calibrated members, and residual Convs' sums */
    const layer_settings *settings;
} factor_group;

typedef LIST(factor_group) factor_groups;

/* Returns the groups that can be folded, in `a`. `fixed` holds, by node id, the settings of each
 * Conv whose input gets a fixed scale, and NULL for the other nodes. */
factor_groups foldable_groups(arena *a, const graph *g, const conv_statistics *conv_stats,
                              const layer_settings *const *fixed);

/* Whether this consumer can read a feature map that has folded factors. */
bool reads_folded(const use *u, const layer_settings *const *fixed);

/* Whether a Conv in `fixed` reads `v`, directly or through a pool. */
bool feeds_fixed_conv(const value *v, const layer_settings *const *fixed);

/* Only the settings that affect a feature map's factors and parameters, with the rest cleared. */
layer_settings range_settings(const layer_settings *settings);

#endif
