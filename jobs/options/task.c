#include "jobs/options/task.h"

#include "core/formats/sentence/modules.h"
#include "jobs/options/session.h"
#include "tasks/text.h"

enum { MAX_BATCH = 1 << 16 };

const option model_operand = {.name = "MODEL", .is_path = true};
const option model_output_option = {
    .name = "-o",
    .alias = "output",
    .placeholder = "OUT",
    .help = "An .onnx file. Any other name gives a model folder, which qrt can open as MODEL.",
    .is_path = true};

const option data_option = {
    .name = "data",
    .placeholder = "FILE",
    .is_path = true,
    .help = "Samples: .tsv, .csv, .jsonl, SQuAD JSON, plain lines, IDX, an .npz of inputs, or a "
            "folder of images or of .npz files."};
const option limit_option = {
    .name = "limit", WHOLE_NUMBER(1, MAX_COUNT), .help = "Use only the first N samples."};
const option batch_option = {
    .name = "batch",
    WHOLE_NUMBER(1, MAX_BATCH),
    .help = "Run at most N samples at a time. Default: chosen by the samples' length."};

const option labels_option = {
    .name = "labels",
    .placeholder = "FILE",
    .is_path = true,
    .help = "Labels or reference translations, one line per sample of --data; or an IDX file."};
const option label_column_option = {.name = "label_column",
                                    .placeholder = "COLUMN",
                                    .help = "The labels' column: its name, or its number from 1."};
const option label_map_option = {
    .name = "label_map",
    .placeholder = "FROM=TO,...",
    .help = "Turn the data's labels into the model's, as in bad=NEGATIVE,good=POSITIVE."};

const option task_option = {.name = "task",
                            .kind = OPTION_CHOICE,
                            .help = "The model's task, if qrt cannot detect it.",
                            .list_choices = task_type_names};
const option tokenizer_option = {
    .name = "tokenizer",
    .placeholder = "DIR",
    .is_path = true,
    .help = "The folder with the tokenizer's files. Default: the model's."};
const option bind_option = {
    .name = "bind",
    .placeholder = "ROLE=NAME",
    .help =
        "Name the input or output that has a role, as in attention_mask=input_2. May be repeated.",
    .repeatable = true};
static const option ignore_setting_option = {
    .name = "ignore_setting",
    .placeholder = "KEY",
    .help = "Read the model's settings files as if they lacked this key. May be repeated.",
    .repeatable = true};
const option max_length_option = {.name = "max_length",
                                  WHOLE_NUMBER(1, MAX_TEXT_TOKENS),
                                  .help = "Truncate text to N tokens. Default: the model's limit."};

const option prefix_option = {
    .name = "prefix",
    .kind = OPTION_TEXT,
    .placeholder = "TEXT",
    .help = "Put this before each text, as in \"translate English to German: \"."};

static const option mean_option = {
    .name = "mean",
    .placeholder = "R,G,B",
    .help = "For images: the input is (pixel - mean) / scale, for pixels of 0 to 255."};
static const option scale_option = {
    .name = "scale",
    .placeholder = "R,G,B",
    .help = "The scale in that formula. Both options also take a single number."};
static const option resize_option = {
    .name = "resize",
    WHOLE_NUMBER(1, MAX_IMAGE_SIDE),
    .help = "Resize an image's shorter side to N pixels, and crop the centre."};
static const option crop_option = {.name = "crop",
                                   WHOLE_NUMBER(1, MAX_IMAGE_SIDE),
                                   .help = "Crop the central N by N pixels of an image."};
static const option bgr_option = {
    .name = "bgr", .kind = OPTION_SWITCH, .help = "Give the model its channels in BGR order."};

const option_group task_group = {"Text, images and task",
                                 OPTIONS(&max_length_option, &tokenizer_option, &task_option,
                                         &bind_option, &ignore_setting_option, &prefix_option,
                                         &mean_option, &scale_option, &resize_option, &crop_option,
                                         &bgr_option),
                                 task_type_options};

const option text_column_option = {.name = "text_column",
                                   .placeholder = "COLUMN",
                                   .help = "The text's column: its name, or its number from 1."};
const option text_pair_column_option = {.name = "text_pair_column",
                                        .placeholder = "COLUMN",
                                        .help = "The column of a pair's second text."};

static const option source_lang_option = {
    .name = "source_lang",
    .placeholder = "KEY",
    .help = "The source language's key, for JSON data with \"translation\" objects."};
static const option target_lang_option = {.name = "target_lang",
                                          .placeholder = "KEY",
                                          .help = "The reference language's key in those objects."};

static const option no_header_option = {.name = "no_header",
                                        .kind = OPTION_SWITCH,
                                        .help = "The first line is a sample, not a header."};
static const option encoding_option = {
    .name = "encoding",
    .placeholder = "NAME",
    .help = "The encoding of the data and its labels, such as windows-1252. Default: UTF-8."};

const option_group column_group = {"How to read --data, if qrt cannot tell",
                                   .options = OPTIONS(&text_column_option, &text_pair_column_option,
                                                      &label_column_option, &source_lang_option,
                                                      &target_lang_option, &no_header_option,
                                                      &encoding_option)};

static data_options data_options_from(const arguments *args)
{
    return (data_options){.text_column = option_text(args, &text_column_option),
                          .text_pair_column = option_text(args, &text_pair_column_option),
                          .labels = option_text(args, &labels_option),
                          .label_column = option_text(args, &label_column_option),
                          .label_map = option_text(args, &label_map_option),
                          .source_lang = option_text(args, &source_lang_option),
                          .target_lang = option_text(args, &target_lang_option),
                          .encoding = option_text(args, &encoding_option),
                          .no_header = option_on(args, &no_header_option),
                          .limit = (size_t)option_integer(args, &limit_option, 0)};
}

static const char *first_image_option(const arguments *args)
{
    const option *o =
        option_among(args, OPTIONS(&mean_option, &scale_option, &resize_option, &crop_option));
    return o ? o->name : option_on(args, &bgr_option) ? bgr_option.name : NULL;
}

task_options task_options_from(const arguments *args)
{
    return (task_options){
        .task = option_text(args, &task_option),
        .tokenizer = modules_folder_around(args->arena, option_text(args, &tokenizer_option)),
        .binds = option_texts(args, &bind_option, NULL),
        .ignored_settings = option_texts(args, &ignore_setting_option, NULL),
        .max_length = (size_t)option_integer(args, &max_length_option, 0),
        .batch = (size_t)option_integer(args, &batch_option, 0),
        .prefix = option_text(args, &prefix_option),
        .given = args,
        .images = {.mean = option_text(args, &mean_option),
                   .scale = option_text(args, &scale_option),
                   .resize = (size_t)option_integer(args, &resize_option, 0),
                   .crop = (size_t)option_integer(args, &crop_option, 0),
                   .order = !option_given(args, &bgr_option) ? ORDER_UNSET
                            : option_on(args, &bgr_option)   ? ORDER_BGR
                                                             : ORDER_RGB,
                   .first_given = first_image_option(args)},
    };
}

job_options job_options_from(const arguments *args)
{
    return (job_options){.data = data_options_from(args),
                         .task = task_options_from(args),
                         .session = session_options_from(args)};
}
