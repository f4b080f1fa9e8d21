#include "jobs/options/search.h"

#define NUMBER(low, high) .kind = OPTION_INTEGER, .placeholder = "N", .min = (low), .max = (high)

const option search_flags[SEARCH_KEYS] = {
    [SEARCH_BEAMS] = {"--num-beams", NUMBER(1, MAX_BEAMS),
                      .help = "Generate with N beams; 1 is greedy. Default, as for the next five: "
                              "the model's."},
    [SEARCH_MAX_NEW_TOKENS] = {"--max-new-tokens", NUMBER(1, MAX_NEW_TOKENS),
                               .help = "Generate at most N tokens. Most models say 20."},
    [SEARCH_MIN_NEW_TOKENS] = {"--min-new-tokens", NUMBER(0, MAX_NEW_TOKENS),
                               .help = "Do not end before N tokens."},
    [SEARCH_LENGTH_PENALTY] = {"--length-penalty", .kind = OPTION_SIGNED_REAL, .placeholder = "X",
                               .min = -MAX_LENGTH_PENALTY, .max = MAX_LENGTH_PENALTY,
                               .help = "Divide a beam's score by its length to this power."},
    [SEARCH_EARLY_STOPPING] = {"--early-stopping", .kind = OPTION_CHOICE,
                               .choices = early_stopping_names,
                               .help = "End beam search when a better output is unlikely, when "
                                       "each beam has ended once, or when none is possible."},
    [SEARCH_NO_REPEAT_NGRAM_SIZE] = {"--no-repeat-ngram-size", NUMBER(0, MAX_NEW_TOKENS),
                                     .help = "Never repeat N tokens in a row; 0 allows it."}};

search_options search_options_from(const arguments *args)
{
    search_options options;
    for (size_t key = 0; key < SEARCH_KEYS; key++)
        options.values[key] = option_text(args, &search_flags[key]);
    return options;
}
