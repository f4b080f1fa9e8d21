/* The keys of a checkpoint's config.json, for all the architectures together. */
#include "core/formats/checkpoint/checkpoint.h"
#include "core/formats/checkpoint/versions.h"

/* clang-format off */

/* The architectures read these. */
static const char *const network_keys[] = {
    "activation", "architectures", "d_ff", "d_kv", "d_model", "dense_act_fn", "dim",
    "embedding_size", "feed_forward_proj", "head_dim", "hidden_act", "hidden_dim",
    "hidden_size", "id2label", "intermediate_size", "is_gated_act", "layer_norm_eps",
    "layer_norm_epsilon", "max_position_embeddings", "model_type", "n_heads", "n_layers",
    "num_attention_heads", "num_decoder_layers", "num_heads", "num_hidden_layers", "num_labels",
    "num_layers", "pad_token_id", "relative_attention_max_distance",
    "relative_attention_num_buckets", "scale_decoder_outputs", "tie_word_embeddings",
    "transformers_version", "type_vocab_size", "vocab_size", NULL};

/* Loading fails if one of these has a value that would change the network. */
static const char *const limited_keys[] = {
    "add_cross_attention", "attention_chunk_size", "auto_map", "is_causal", "is_decoder",
    "layer_types", "per_layer_config", "position_embedding_type", "pruned_heads",
    "quantization_config", "sliding_window", "tie_encoder_decoder", "transformers_weights",
    NULL};

/* The tasks and the tokenizer read these. */
static const char *const task_keys[] = {
    "label2id", "n_positions", "problem_type", "sbert_ce_default_activation_function",
    "sentence_transformers", "tokenizer_class", NULL};

/* Generation applies or refuses these, if it takes its settings from this file. */
static const char *const generation_keys[] = {
    "bad_words_ids", "begin_suppress_tokens", "bos_token_id", "decoder_start_token_id",
    "diversity_penalty", "do_sample", "early_stopping", "encoder_no_repeat_ngram_size",
    "encoder_repetition_penalty", "eos_token_id", "epsilon_cutoff", "eta_cutoff",
    "exponential_decay_length_penalty", "forced_bos_token_id", "forced_eos_token_id",
    "length_penalty", "max_length", "max_new_tokens", "min_length", "min_new_tokens",
    "no_repeat_ngram_size", "num_beam_groups", "num_beams", "num_return_sequences",
    "output_scores", "remove_invalid_values", "repetition_penalty", "return_dict_in_generate",
    "suppress_tokens", "temperature", "top_k", "top_p", "typical_p", NULL};

/* Harmless: these apply to training or to new weights. Sinusoidal positions are in the weights. */
static const char *const training_keys[] = {
    "attention_dropout", "attention_probs_dropout_prob", "classifier_dropout", "dropout",
    "dropout_rate", "finetuning_task", "gradient_checkpointing", "hidden_dropout_prob",
    "init_std", "initializer_factor", "initializer_range", "qa_dropout", "seq_classif_dropout",
    "sinusoidal_pos_embds", NULL};

/* Harmless: these choose how PyTorch computes the same function, or what else it returns. */
static const char *const execution_keys[] = {
    "_attn_implementation", "_attn_implementation_autoset", "_experts_implementation",
    "_pre_quantization_dtype", "attn_implementation", "chunk_size_feed_forward", "dtype",
    "experts_implementation", "fusion_config", "output_attentions", "output_hidden_states",
    "output_past", "return_dict", "tf_legacy_loss", "torch_dtype", "torchscript",
    "use_bfloat16", "use_cache", "use_return_dict", NULL};

/* Harmless: records, and settings of heads and pipelines that qrt does not have. */
static const char *const unused_keys[] = {
    "_name_or_path", "_num_labels", "cross_attention_hidden_size", "directionality",
    "is_encoder_decoder", "name_or_path", "pooler_fc_size", "pooler_num_attention_heads",
    "pooler_num_fc_layers", "pooler_size_per_head", "pooler_type", "prefix", "sep_token_id",
    "summary_activation", "summary_first_dropout", "summary_last_dropout",
    "summary_proj_to_labels", "summary_type", "summary_use_proj", "task_specific_params",
    "tie_weights_", NULL};

/* clang-format on */

qrt_status checkpoint_check_keys(const config_file *config, qrt_error *error)
{
    if (!saved_after_key_lists(config))
        return QRT_OK;
    return config_check_keys(config->path, config->root,
                             KEY_LISTS(network_keys, limited_keys, task_keys, generation_keys,
                                       training_keys, execution_keys, unused_keys),
                             error);
}
