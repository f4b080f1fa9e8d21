/* The record of how a model was made: an INI file that --config reads. It holds nothing that
 * differs between two runs of one job, such as a time, a thread count or a folder. */
#ifndef QRT_JOBS_SAVE_RECIPE_H
#define QRT_JOBS_SAVE_RECIPE_H

#include "quant/rules.h"

/* The recipe's file name in an output folder. */
#define RECIPE_FILE "recipe.ini"

typedef struct recipe_entry {
    const char *key, *value; /* with no key, a comment */
    bool is_path;            /* only the path's last component is recorded */
} recipe_entry;
typedef LIST(recipe_entry) recipe_entries;

/* Formats the entries, then the user's rules, and then the rules that a search added. */
const char *recipe_text(arena *a, const recipe_entries *entries, const rule_list *rules,
                        const rule_list *tuned);

#endif
