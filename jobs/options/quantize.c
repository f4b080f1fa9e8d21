#include "jobs/options/quantize.h"

#include "core/base/span.h"
#include "jobs/options/session.h"
#include "jobs/options/task.h"

#define DEFAULT_MAX_DROP "1%"

enum { MAX_TRIALS = 10000, MAX_SECONDS = 10000000 };

static const option samples_option = {
    .name = "samples",
    WHOLE_NUMBER(1, MAX_COUNT),
    .help = "Calibrate on N samples, drawn from the whole file with a fixed seed. Default: 300. Up "
            "to 64 more are held back to check the result, or a fifth of a smaller file."};

static const option calibrate_option = {
    .name = "calibrate",
    .kind = OPTION_CHOICE,
    .help = "How to use --data. auto (the default) skips calibration if it makes the model worse, "
            "and adds made-up pictures if the images have too little variety. widened always adds "
            "them. on trusts the data to be typical. all also holds back none of --samples. off "
            "uses the data only to check the result.",
    .choices = calibration_mode_names};

const option_group calibration_group = {
    "Calibration",
    .options = OPTIONS(&data_option, &samples_option, &calibrate_option, &batch_option)};

/* ---- The method ---- */

static const option approach_option = {
    .name = "approach",
    .kind = OPTION_CHOICE,
    .help = "How activations are quantized: with scales fixed by calibration (static), with scales "
            "computed at run time (dynamic), or not at all (weights). auto, the default, chooses "
            "for each layer, and is dynamic without --data.",
    .choices = (const char *const[]){QUANTIZING_APPROACHES, NULL}};
static const option calibrator_option = {
    .name = "calibrator",
    .kind = OPTION_CHOICE,
    .help =
        "How a static scale's range is chosen. auto, the default, finds a range for each channel.",
    .choices = rule_table[RULE_CALIBRATOR].choices};
static const option percentile_option = {.name = "percentile",
                                         .placeholder = "P",
                                         .help = "For --calibrator percentile. Default: 99.999."};
static const option activations_option = {
    .name = "activations",
    .kind = OPTION_CHOICE,
    .help = "Whether activations may have a zero point (the default), or are centred on zero.",
    .choices = rule_table[RULE_ACTIVATIONS].choices};
static const option weights_option = {
    .name = "weights",
    .kind = OPTION_CHOICE,
    .help = "One scale per output channel (the default), or one per weight tensor.",
    .choices = rule_table[RULE_WEIGHTS].choices};
static const option weight_range_option = {
    .name = "weight_range",
    .kind = OPTION_CHOICE,
    .help = "Whether weights are centred on zero (the default), or have zero points.",
    .choices = rule_table[RULE_WEIGHT_RANGE].choices};
static const option smoothing_option = {
    .name = "smoothing",
    .placeholder = "auto|off|ALPHA",
    .help = "SmoothQuant's alpha, from 0 to 1. auto, the default, chooses by each layer's error."};
static const option bias_correction_option = {
    .name = "bias_correction",
    .placeholder = "on|off",
    .help = "Correct each bias for the mean quantization error on the data. Default: on."};
static const option rounding_option = {
    .name = "rounding",
    .kind = OPTION_CHOICE,
    .help = "Round weights so that their errors cancel on the data (the default, as in GPTQ), or "
            "each to the nearest integer.",
    .choices = rule_table[RULE_ROUNDING].choices};
static const option conv_sums_option = {
    .name = "conv_sums",
    .kind = OPTION_CHOICE,
    .help = "int8 also quantizes each Conv's output before its activation, which ONNX Runtime "
            "needs to run it in INT8. That costs accuracy. Default: auto.",
    .choices = rule_table[RULE_CONV_SUMS].choices};

/* One option for each rule_key, in that order. */
#define RULE_OPTIONS                                                                               \
    &approach_option, &calibrator_option, &percentile_option, &activations_option,                 \
        &weights_option, &weight_range_option, &smoothing_option, &bias_correction_option,         \
        &rounding_option, &conv_sums_option

static const option ignore_option = {
    .name = "ignore",
    .placeholder = "PATTERN",
    .help = "Keep in float the layers whose name or op matches, as in '*classifier*' or "
            "Embedding. `qrt inspect` lists them. May be repeated.",
    .repeatable = true};
const option layer_option = {.name = "layer",
                             .placeholder = "PATTERN:KEY=VALUE,...",
                             .help =
                                 "Override the options above for the layers that match, as in "
                                 "'*output.dense:approach=dynamic,smoothing=off'. May be repeated.",
                             .repeatable = true};
const option tuned_option = {.name = "tuned", .repeatable = true};

const option_group method_group = {"Method",
                                   .options = OPTIONS(RULE_OPTIONS, &ignore_option, &layer_option)};

/* Recipes write keys with hyphens. */
static const char *key_of(arena *a, const option *o)
{
    char *key = arena_printf(a, "%s", o == &model_operand ? "model" : o->name);
    for (char *c = strchr(key, '_'); c; c = strchr(c, '_'))
        *c = '-';
    return key;
}

static const char *text_of(arena *a, span s)
{
    return arena_text(a, s.data, s.size);
}

/* The last colon ends the pattern, since node names may contain colons and settings do not. */
static qrt_status add_layer_rules(arena *a, const char *text, rule_list *rules, qrt_error *error)
{
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text)
        return FAIL(error, QRT_INVALID, "expected PATTERN:KEY=VALUE");
    layer_rule rule = {.pattern = arena_text(a, text, (size_t)(colon - text))};
    span rest = span_of(colon + 1), pair, key;
    while (span_split(&rest, ",", &pair)) {
        if (!span_split(&pair, "=", &key) || !pair.data)
            return FAIL(error, QRT_INVALID, "expected KEY=VALUE after the pattern and each comma");
        rule.key = text_of(a, span_trim(key));
        rule.value = text_of(a, span_trim(pair));
        TRY(rules_add(a, rules, rule, error));
    }
    return QRT_OK;
}

qrt_status arguments_add_rule(arguments *args, const option *o, layer_rule rule, qrt_error *error)
{
    rule_list parsed = {0};
    TRY(rules_add(args->arena, &parsed, rule, error));
    parsed.items->value = text_of(args->arena, span_trim(span_of(rule.value)));
    LIST_PUSH(args->arena, args->given, (argument){o, FROM_CONFIG_SECTION, .parsed = parsed.items});
    return QRT_OK;
}

/* Unlike other options, a config file's layer rules still apply when the caller gives some. */
static qrt_status add_given_rules(const arguments *args, const option *o, bool from_caller,
                                  rule_list *rules, qrt_error *error)
{
    for (size_t i = 0; i < args->given.count; i++) {
        const argument *given = &args->given.items[i];
        if (given->option != o || (given->origin == FROM_CALLER) != from_caller)
            continue;
        qrt_status status = QRT_OK;
        if (given->parsed)
            LIST_PUSH(args->arena, *rules, *(const layer_rule *)given->parsed);
        else
            status = add_layer_rules(args->arena, given->text, rules, error);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "%s %s", option_mention(args->arena, o), given->text);
    }
    return QRT_OK;
}

/* The later rule wins: the caller's over the file's, and within each, `ignore` over `layer`. */
static qrt_status add_pattern_rules(const arguments *args, bool from_caller, rule_list *rules,
                                    qrt_error *error)
{
    TRY(add_given_rules(args, &layer_option, from_caller, rules, error));
    if ((option_origin(args, &ignore_option) == FROM_CALLER) != from_caller)
        return QRT_OK;
    for (const char *const *pattern = option_texts(args, &ignore_option, NULL); *pattern; pattern++)
        TRY(rules_add(args->arena, rules, (layer_rule){*pattern, "approach", .value = "float"},
                      error));
    return QRT_OK;
}

static qrt_status read_rules(const arguments *args, quantize_job *job, qrt_error *error)
{
    static const option *const options[RULE_KEYS] = {RULE_OPTIONS};
    for (rule_key key = 0; key < RULE_KEYS; key++) {
        const layer_rule rule = {.key = rule_table[key].name,
                                 .value = option_text(args, options[key])};
        if (rule.value)
            TRY(rules_add(args->arena, &job->rules, rule, error));
    }
    TRY(add_pattern_rules(args, false, &job->rules, error));
    TRY(add_pattern_rules(args, true, &job->rules, error));
    TRY(add_given_rules(args, &tuned_option, false, &job->tuned, error));
    if (job->tuned.count > 0) /* tuned rules come last, so repeat the caller's, which must win */
        TRY(add_pattern_rules(args, true, &job->tuned, error));
    return QRT_OK;
}

static qrt_status check_data(const arguments *args, const quantize_job *job, qrt_error *error)
{
    const layer_settings s = settings_of(&job->rules, NULL);
    if (job->data && job->caller.samples)
        return FAIL(error, QRT_INVALID, "give either samples or {data}, not both");
    const layer_rule *needs_data = rule_needing_data(&job->rules);
    if (needs_data && job->calibrate == CALIBRATE_OFF)
        return FAIL(error, QRT_INVALID, "%s needs calibration, which {calibrate} off rules out",
                    rule_description(needs_data).message);
    if (!job->data && !job->caller.samples) {
        if (needs_data)
            return FAIL(error, QRT_INVALID, "%s needs {data} to calibrate on%s",
                        rule_description(needs_data).message,
                        s.approach == APPROACH_STATIC ? "; dynamic needs none" : "");
        TRY(refuse_options(args, OPTIONS(&samples_option, &calibrate_option, &percentile_option),
                           "needs " OPTION("data"), error));
    }
    return QRT_OK;
}

static qrt_status check_method(const arguments *args, const quantize_job *job, qrt_error *error)
{
    const layer_settings s = settings_of(&job->rules, NULL);
    if (option_given(args, &layer_option))
        return QRT_OK;
    if (s.approach == APPROACH_DYNAMIC || s.approach == APPROACH_WEIGHTS)
        TRY(refuse_options(args, OPTIONS(&calibrator_option, &conv_sums_option),
                           "is for static scales, which that " OPTION("approach") " does not have",
                           error));
    if (s.approach == APPROACH_WEIGHTS)
        TRY(refuse_options(args,
                           OPTIONS(&activations_option, &smoothing_option, &bias_correction_option),
                           "has no effect when only the weights are quantized", error));
    if (s.calibrator != CALIBRATOR_PERCENTILE)
        TRY(refuse_options(args, OPTIONS(&percentile_option),
                           "needs " OPTION("calibrator") " percentile", error));
    return QRT_OK;
}

/* ---- The default budget ---- */

static const option no_repair_option = {
    .name = "no_repair",
    .kind = OPTION_SWITCH,
    .help = "Do not give layers safer settings if the model is over the budget."};
static const option allow_over_budget_option = {
    .name = "allow_over_budget",
    .kind = OPTION_SWITCH,
    .help = "Save the model even if it stays over the budget."};

const option_group budget_group = {"The default error budget (not used when tuning)",
                                   .options =
                                       OPTIONS(&no_repair_option, &allow_over_budget_option)};

/* ---- Tuning ---- */

static const option max_drop_option = {
    .name = "max_drop",
    .placeholder = "LOSS",
    .help = "The accepted loss of score: absolute, as in 0.01, or relative to the original's "
            "score, as in 1% (the default)."};
static const option eval_data_option = {
    .name = "eval_data",
    .placeholder = "FILE",
    .help = "The samples that each trial is scored on. Default: --data.",
    .is_path = true};
static const option eval_labels_option = {.name = "eval_labels",
                                          .placeholder = "FILE",
                                          .help = "Their labels, if in a separate file.",
                                          .is_path = true};
static const option metric_option = {
    .name = "metric",
    .kind = OPTION_CHOICE,
    .help = "Default: the task's main metric or, without labels, agreement with the original.",
    .list_choices = tuning_metrics};
static const option max_trials_option = {.name = "max_trials",
                                         WHOLE_NUMBER(1, MAX_TRIALS),
                                         .help = "Score at most N models. Default: 20."};
static const option timeout_option = {.name = "timeout",
                                      .kind = OPTION_REAL,
                                      .placeholder = "SECONDS",
                                      .help = "Stop after this long, and save the best model.",
                                      .max = MAX_SECONDS};

#define TUNING_OPTIONS                                                                             \
    &max_drop_option, &eval_data_option, &eval_labels_option, &metric_option, &max_trials_option,  \
        &timeout_option
#define EVAL_DATA_OPTIONS &limit_option, &label_map_option

const option_group tuning_group = {"Tuning (any of the first six options turns it on)",
                                   .options = OPTIONS(TUNING_OPTIONS, EVAL_DATA_OPTIONS)};

static qrt_status read_tuning(const arguments *args, const caller_parts *caller,
                              tuning_options *tuning, qrt_error *error)
{
    const option *first_given = option_among(args, OPTIONS(TUNING_OPTIONS));
    if (!first_given && !caller->score)
        return refuse_options(
            args, OPTIONS(EVAL_DATA_OPTIONS),
            "is for tuning, and needs " OPTION("eval_data") " or " OPTION("max_drop"), error);
    const char *drop = option_text(args, &max_drop_option);
    const char *data = option_text(args, &eval_data_option);
    *tuning = (tuning_options){.wanted = true,
                               .data = data ? data : option_text(args, &data_option),
                               .labels = option_text(args, &eval_labels_option),
                               .metric = option_text(args, &metric_option),
                               .max_trials = (size_t)option_integer(args, &max_trials_option, 0),
                               .timeout = option_real(args, &timeout_option, 0)};
    if (caller->score)
        TRY(refuse_options(
            args,
            OPTIONS(&eval_data_option, &eval_labels_option, &metric_option, EVAL_DATA_OPTIONS),
            "cannot be used with a scoring function", error));
    else if (!tuning->data && !caller->samples)
        return FAIL(error, QRT_INVALID, "%s needs {eval_data}, to score the trials on",
                    option_mention(args->arena, first_given));
    else if (!tuning->data)
        TRY(refuse_options(args, OPTIONS(&eval_labels_option, EVAL_DATA_OPTIONS),
                           "needs " OPTION("eval_data"), error));
    return goal_parse(args->arena, OPTION("max_drop"), drop ? drop : DEFAULT_MAX_DROP,
                      &tuning->goal, error);
}

/* ---- The record ---- */

static void record_option(const arguments *args, const option *o, recipe_entries *entries)
{
    for (const char *const *text = option_texts(args, o, NULL); *text; text++)
        LIST_PUSH(args->arena, *entries, (recipe_entry){key_of(args->arena, o), *text, o->is_path});
}

/* The recipe's entries: every option that affects the result, in a fixed order. The job itself adds
 * the layer rules and the calibration mode. */
static recipe_entries record(const arguments *args, const caller_parts *caller)
{
    const option *const *const lists[] = {OPTIONS(&model_operand, &data_option, &samples_option,
                                                  &batch_option, &fold_batch_norm_option),
                                          options_of(args->arena, GROUPS(&task_group)),
                                          column_group.options, budget_group.options,
                                          tuning_group.options};
    recipe_entries entries = {0};
    if (caller->samples)
        LIST_PUSH(args->arena, entries, (recipe_entry){.value = "A program gave the samples."});
    if (caller->score)
        LIST_PUSH(args->arena, entries, (recipe_entry){.value = "A program scored the trials."});
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const option *const *o = lists[i]; *o; o++)
            record_option(args, *o, &entries);
    return entries;
}

qrt_status quantize_job_from(const arguments *args, const caller_parts *caller, quantize_job *job,
                             qrt_error *error)
{
    *job = (quantize_job){
        .model = option_text(args, &model_operand),
        .output = option_text(args, &model_output_option),
        .data = option_text(args, &data_option),
        .samples = (size_t)option_integer(args, &samples_option, DEFAULT_CALIBRATION_SAMPLES),
        .calibrate = (calibration_mode)option_integer(args, &calibrate_option, 0),
        .no_repair = option_on(args, &no_repair_option),
        .allow_over_budget = option_on(args, &allow_over_budget_option),
        .caller = *caller,
        .recipe = record(args, caller),
        .common = job_options_from(args)};
    TRY(read_rules(args, job, error));
    TRY(check_method(args, job, error));
    TRY(check_data(args, job, error));
    return read_tuning(args, caller, &job->tuning, error);
}
