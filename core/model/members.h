/* The schema: every setting, learnt value and array of a model, one row each. A row makes the
 * struct member, its place in the model file and its check on loading. A setting's row also makes
 * its key in the fitting library, its flag and help in `qipf fit`, and its line in `qipf inspect`.
 *
 * A row starts with a type, a name and the format that brought it. What may follow is described
 * at `qipf_member` in schema.h. A SWITCH is off by default; a setting with a choice is a WORD. */
#ifndef QIPF_MEMBERS_H
#define QIPF_MEMBERS_H

/* The release that brought each format, from format 1. Once a format is released, new rows belong
 * to the next one, and the defaults of stored rows stay as they are. */
#define QIPF_FORMAT_RELEASES "0.1.0", "0.2.0", "0.3.0"

/* clang-format off */

/* What a user may set. Fitting reads each as job->settings.NAME.
 *   FIT   is not stored.
 *   KEPT  is stored, and scoring reads it as model->NAME.
 *   INFO  is stored in qipf_info, which is frozen: add no more of these. */
#define QIPF_SETTINGS(FIT, KEPT, INFO)                                                             \
    INFO(WORD, task, 1, .words = qipf_task_words, .heading = "The network",                        \
         .help = "Default: classification, unless the labels say otherwise")                       \
    INFO(WORD, output_kind, 1, .words = qipf_output_kind_names,                                    \
         .help = "Default: recognised from the outputs")                                           \
    INFO(SHARE, decision_threshold, 1, .usual = 0.5, .placeholder = "T",                           \
         .help = "The probability from which a sigmoid means class 1, or its label (0.5)")         \
    INFO(NAMES, output_tensors, 1, .most = QIPF_MAX_TENSOR_NAMES, .placeholder = "A,...",          \
         .help = "What requests call the outputs, such as logits")                                 \
    INFO(NAMES, activation_tensors, 1, .most = QIPF_MAX_TENSOR_NAMES, .placeholder = "A,...",      \
         .help = "What they call the activations; several are joined in this order")               \
    INFO(TEXT, model_version, 1, .placeholder = "V",                                               \
         .help = "Refuse requests that name another version of the network")                       \
    INFO(NAMES, class_names, 1, .help = "Class names, in the order of the output columns")         \
    KEPT(NAMES, output_columns, 2, .recipes = ~QIPF_FOR(SIGNAL), .placeholder = "A,...",           \
         .help = "Names by which later outputs are put in order. Default: the file's")             \
    KEPT(NAMES, activation_columns, 2, .recipes = ~QIPF_FOR(SIGNAL), .placeholder = "A,...",       \
         .help = "The same for the activations")                                                   \
                                                                                                   \
    INFO(WORD, recipe, 1, .words = qipf_recipe_names, .heading = "The field",                      \
         .help = "Default: from the data, else reference")                                         \
    FIT(POSITIVE, sigma, 1, .least = 1e-100, .most = 1e100, .placeholder = "S",                    \
        .help = "The kernel width. Default: the recipe's, or chosen from the data")                \
    FIT(POSITIVES, silverman, 1, .most = QIPF_MAX_WIDTHS, .recipes = ~QIPF_FOR(REFERENCE),         \
        .placeholder = "M,...",                                                                    \
        .help = "Widths as multiples of Silverman's rule, for one-dimensional centres")            \
    INFO(COUNT, modes, 1, .least = 1, .most = QIPF_MAX_MODES, .placeholder = "K",                  \
         .help = "1 to 32 (8 or 10, by recipe)")                                                   \
    KEPT(NON_NEGATIVE, damping, 1, .usual = 0.05, .most = 1e6, .placeholder = "E",                 \
         .help = "Tames the poles of the modes; 0 is the paper's eq. 13 (0.05)")                   \
    INFO(SIZE, window, 1, .usual = 1024, .most = INT32_MAX, .recipes = QIPF_FOR(SIGNAL),           \
         .placeholder = "N", .help = "Earlier samples that a stream keeps; 0 is all")              \
    KEPT(WORD, query, 1, .words = qipf_query_names, .usual = QIPF_QUERY_TOP,                       \
         .recipes = QIPF_FOR(CENTRES) | QIPF_FOR(WEIGHTS) | QIPF_FOR(ACTIVATIONS),                 \
         .help = "Where one-dimensional centres are queried (top)")                                \
    KEPT(WORD, statistic, 1, .words = qipf_statistic_names,                                        \
         .help = "The summary of the modes that the paper's recipes rank")                         \
    FIT(COUNT, directions, 1, .recipes = QIPF_FOR(REFERENCE), .placeholder = "N",                  \
        .help = "The most principal directions that a reference keeps")                            \
    FIT(COUNT, max_centres, 1, .recipes = QIPF_FOR_FIXED_CENTRES, .alias = "max_centers",          \
        .placeholder = "N",                                                                        \
        .help = "Reduce or pool to this many (131072 for a reference, 100000 for a checkpoint)")   \
    FIT(WORD, reduce, 1, .words = qipf_reduction_names, .recipes = QIPF_FOR_FIXED_CENTRES,         \
        .help = "How to get down to {max_centres}")                                                \
    FIT(SWITCH, standardise, 1, .recipes = QIPF_FOR(WEIGHTS), .alias = "standardize",              \
        .help = "Scale the weights and the query to mean 0 and deviation 1")                       \
    KEPT(SWITCH, exact, 1, .help = "Use no approximation when scoring")                            \
                                                                                                   \
    INFO(SHARE, flag_rate, 1, .usual = 0.05, .heading = "The answers", .placeholder = "R",         \
         .help = "The share of familiar rows to flag (0.05)")                                      \
    FIT(SHARE, novelty_share, 2, .usual = 0.7, .placeholder = "S",                                 \
        .help = "With labels, the share of those flags for novelty, not likely errors (0.7)")      \
    FIT(SHARE, max_error, 2, .placeholder = "E",                                                   \
        .help = "Choose {flag_rate} so that at most this share of unflagged rows is wrong")        \
    FIT(SHARE, confidence, 2, .usual = 0.95, .least = 0.5, .most = 0.999999, .placeholder = "C",   \
        .help = "How sure {max_error} must be (0.95)")                                             \
    INFO(SHARE, coverage, 1, .usual = 0.9, .placeholder = "C",                                     \
         .help = "How often prediction sets and intervals hold the truth (0.9)")                   \
    INFO(WORD, coverage_by, 1, .words = qipf_coverage_by_names, .usual = QIPF_COVER_ALL,           \
         .help = "Over all rows, or within each class (all)")                                      \
    INFO(WORD, basis, 1, .words = qipf_basis_names, .stored_as = "uncertainty_basis",              \
         .help = "What `uncertainty` ranks, to keep it the same across refits")

/* What fitting learns. It writes job->draft.NAME, and scoring reads model->NAME.
 *   OWN   makes that member.
 *   PART  stores a member of one of the model's inner structs. */
#define QIPF_LEARNT(OWN, PART)                                                                     \
    PART(SIZE, info.output_width, 1, .stored_as = "output_width", .most = QIPF_MAX_COLUMNS)        \
    PART(SIZE, info.activation_width, 1, .stored_as = "activation_width", .most = QIPF_MAX_COLUMNS)\
    PART(SIZE, info.classes, 1, .stored_as = "classes")                                            \
    PART(SIZE, info.centres, 1, .stored_as = "centres")                                            \
    PART(COUNT, info.dimension, 1, .stored_as = "dimension", .usual = 1)                           \
    PART(NUMBER, info.reference_error_rate, 1, .stored_as = "reference_error_rate")                \
    PART(SWITCH, info.either_array, 1, .stored_as = "either_array")                                \
    PART(SWITCH, info.outputs_optional, 1, .stored_as = "outputs_optional")                        \
    PART(SWITCH, transform.unit_length, 1, .stored_as = "unit_length")                             \
    PART(NUMBER, transform.shortest, 1, .stored_as = "shortest_row")                               \
    PART(NUMBER, transform.longest, 1, .stored_as = "longest_row")                                 \
    PART(SWITCH, transform.unit_rows, 2, .stored_as = "unit_rows")                                 \
    PART(POSITIVE, spread.unit, 2, .stored_as = "spread_unit", .usual = 1)                         \
    PART(SIZE, spread.classes, 2, .stored_as = "spread_classes")                                   \
    PART(SIZE, spread.class_axes, 2, .stored_as = "spread_class_axes")                             \
    PART(POSITIVE, between.unit, 2, .stored_as = "between_unit", .usual = 1)                       \
    PART(SIZE, between.classes, 2, .stored_as = "between_classes")                                 \
    PART(SIZE, between.class_axes, 2, .stored_as = "between_class_axes")                           \
    OWN(NON_NEGATIVE, left_out_weight, 2, .help = "Of what a projection misses, in `spread`")      \
    OWN(SIZE, fine_gaussians, 2, .help = "The last of `spread`, which are of rows marked fine")    \
    OWN(POSITIVE, sign_step, 2, .usual = 1, .help = "The surprise between two of `sign_knots`")    \
    PART(NUMBER, linear.intercept, 1, .stored_as = "linear_intercept")                             \
    OWN(SIZE, open_leaves, 3, .help = "By each query: see field/search.h")                         \
    OWN(SIZE, open_branches, 3, .help = "Likewise")                                                \
    OWN(POSITIVE, shut_weight, 3, .usual = 1, .most = 8, .help = "Likewise")                       \
    OWN(SWITCH, reads_sequences, 2, .help = "Outputs and activations have a row for each token")   \
    PART(SHARE, sequences.error_tail, 2, .stored_as = "sequence_error_tail", .usual = 0.015)       \
    PART(SHARE, sequences.novelty_tail, 2, .stored_as = "sequence_novelty_tail", .usual = 0.035)   \
    OWN(SIZE, logprob_width, 2, .most = QIPF_MAX_LOGPROBS, .help = "If the model reads replies")   \
    OWN(NON_NEGATIVE, reply_tokens, 2, .most = QIPF_MAX_TOKENS, .help = "In the average reply")    \
    OWN(SIZE, summary_count, 2, .most = QIPF_MAX_SUMMARIES, .help = "See recipes/evidence.h")      \
    OWN(SWITCH, right_or_wrong, 2, .help = "The labels said only whether each answer was good")    \
    OWN(NAMES, label_names, 2, .help = "Of `centre_labels`, in a model with no outputs")           \
    OWN(SWITCH, multilabel, 2, .help = "The outputs are independent sigmoids")                     \
    OWN(POSITIVE, label_slope, 2, .usual = 1, .help = "Multiplies their log-odds")                 \
    OWN(NUMBER, least_doubt, 2, .help = "The log-odds of an error that put a label in doubt")      \
    OWN(SWITCH, reads_outputs, 1, .help = "The query comes from the outputs, not the activations") \
    OWN(SWITCH, checks_output_kind, 1, .help = "A row of another kind of outputs fails")           \
    OWN(SWITCH, sets_use_error_probability, 1, .help = "And not the network's own confidence")     \
    /* An older file may come from a table in the order e1, e10, e2, whose names it lacks. */      \
    OWN(SWITCH, obeys_column_numbers, 2, .usual = 1, .in_older_files = &(const double){0},         \
        .help = "Numbered columns are put in order, even if the model stores no names")            \
    OWN(POSITIVE, logit_depth, 1, .usual = 1, .help = "How far below the top a masked logit goes") \
    OWN(NUMBER, unit_interval_share, 1, .help = "How often a single logit lay in [0, 1]")          \
    OWN(SWITCH, rounded_logits_pass, 2, .help = "Even where they look like a distribution")        \
    OWN(NON_NEGATIVE, probability_floor, 2, .help = "Added before the field takes a logarithm")    \
    OWN(NON_NEGATIVE, output_step, 2, .help = "The field rounds outputs as the reference was")     \
    OWN(NUMBER, query_mean, 1, .help = "Subtracted from a scalar query")                           \
    OWN(POSITIVE, query_deviation, 1, .usual = 1, .help = "Then divides that query")               \
    OWN(NUMBER, log_density_scale, 1, .help = "Subtracted from log p before the modes")            \
    OWN(NUMBER, represented_rows, 1, .help = "How many rows the centres stand for")                \
    OWN(NUMBER, familiar_distance, 1, .help = "Intervals grow with sqrt(-log p) beyond this")      \
    OWN(POSITIVE, novelty_power, 2, .usual = 3, .in_older_files = &(const double){2}, .most = 8,   \
        .help = "How steeply the odds that a row is unfamiliar rise with its novelty")             \
    OWN(NON_NEGATIVE, stranger_tail, 2, .usual = 0.002, .in_older_files = &(const double){0},      \
        .most = 1, .help = "On a row as rare as this, the answers are half a guess")               \
    OWN(NON_NEGATIVE, widen_sets_above, 2, .usual = 1, .help = "A level of novelty")               \
    OWN(SHARE, novelty_tail, 1, .usual = 0.029,                                                    \
        .help = "This top share of novelty's ranks counts as likely unfamiliar")

/* The arrays that fitting learns, with OWN and PART as above. After the format come the rows and
 * columns that the array has in `model` unless it is empty (0 columns for a vector), and its name
 * in the file. */
#define QIPF_ARRAYS(OWN, PART)                                                                     \
    OWN(DOUBLES, centres, 1, model->info.centres, model->info.dimension, "centres")                \
    /* A model with groups has these instead: see field/tree.h. */                                 \
    OWN(FLOATS, grouped_centres, 3, model->info.centres, model->info.dimension, "centres")         \
    OWN(DOUBLES, leaf_ends, 3, QIPF_ANY_ROWS, 0, "leaf_ends")                                      \
    OWN(DOUBLES, branch_ends, 3, QIPF_ANY_ROWS, 0, "branch_ends")                                  \
    OWN(DOUBLES, log_masses, 1, model->info.centres, 0, "log_masses")                              \
    /* Centres are sorted by class, with unlabelled ones last. Each class ends at its index. */    \
    OWN(DOUBLES, class_ends, 1, qipf_centre_kinds(model), 0, "class_ends")                         \
    /* Of the reference row that each centre stands for. Every id ends in a NUL. */                \
    OWN(BYTES, centre_ids, 2, QIPF_ANY_ROWS, 0, "centre_ids")                                      \
    OWN(DOUBLES, centre_labels, 2, model->info.centres, 0, "centre_labels")                        \
    /* Regression: the absolute error at each centre. */                                           \
    OWN(DOUBLES, centre_errors, 1, model->info.centres, model->info.output_width, "centre_errors") \
    /* With the recipe `activations`, only a row of equal values uses these widths. Other rows */  \
    /* use the `silverman` multiples of their own width. */                                        \
    OWN(DOUBLES, widths, 1, QIPF_ANY_ROWS, 0, "kernel_widths")                                     \
    OWN(DOUBLES, silverman, 1, model->widths.count, 0, "silverman")                                \
    OWN(DOUBLES, energies, 1, model->info.modes + 1, 0, "energies")                                \
    OWN(DOUBLES, mode_means, 1, model->info.modes, 0, "mode_means")                                \
    /* The range in which each mode lies on familiar rows: see answers/mode_bands.h. */            \
    OWN(DOUBLES, mode_bands, 2, model->info.modes, 3, "mode_bands")                                \
    /* The calibration rows' scores, ascending. The second is empty if the basis is novelty. */    \
    OWN(DOUBLES, novelty_table, 1, QIPF_ANY_ROWS, 0, "novelty_table")                              \
    OWN(DOUBLES, uncertainty_table, 1, QIPF_ANY_ROWS, 0, "uncertainty_table")                      \
    /* Replies: the surprises of the reference's tokens, ascending. */                             \
    OWN(DOUBLES, token_surprises, 2, QIPF_ANY_ROWS, 0, "token_surprises")                          \
    PART(DOUBLES, linear.weights, 1, QIPF_ANY_ROWS, 0, "linear_weights")                           \
    PART(DOUBLES, linear.lows, 1, model->linear.weights.count, 0, "linear_lows")                   \
    PART(DOUBLES, linear.highs, 1, model->linear.weights.count, 0, "linear_highs")                 \
    PART(DOUBLES, linear.knots, 1, QIPF_ANY_ROWS, 0, "linear_knots")                               \
    PART(DOUBLES, linear.knot_values, 1, model->linear.knots.count, 0, "linear_knot_values")       \
    /* The least log-probability at which each class joins a prediction set. */                    \
    OWN(DOUBLES, set_thresholds, 1, model->info.classes, 0, "set_thresholds")                      \
    /* Multi-label: added to each label's log-odds, after `label_slope`. */                        \
    OWN(DOUBLES, label_biases, 2, model->info.output_width, 0, "label_biases")                     \
    OWN(DOUBLES, mean_errors, 1, model->info.output_width, 0, "mean_errors")                       \
    OWN(DOUBLES, interval_factors, 1, model->info.output_width, 0, "interval_factors")             \
    OWN(DOUBLES, constant_half_widths, 1, model->info.output_width, 0, "constant_half_widths")     \
    /* How far from their mean the targets lie, at the asked coverage. */                          \
    OWN(DOUBLES, target_half_widths, 2, model->info.output_width, 0, "target_half_widths")         \
    /* What stands in for a missing feature: see recipes/gaps.h. */                                \
    OWN(DOUBLES, gap_fills, 2, model->info.activation_width, 2, "gap_fills")                       \
    /* Multiplies each column of the activations first, where their units differ. */               \
    OWN(DOUBLES, column_scales, 2, model->info.activation_width, 0, "column_scales")               \
    /* For each sign of novelty: its weight, and its values at even steps of surprise. */          \
    OWN(DOUBLES, sign_weights, 2, QIPF_SIGNS, 0, "sign_weights")                                   \
    OWN(DOUBLES, sign_knots, 2, QIPF_SIGNS, QIPF_SIGN_KNOTS, "sign_knots")                         \
    PART(DOUBLES, sequences.weights, 2, QIPF_SEQUENCE_FEATURES, 0, "sequence_weights")             \
    PART(DOUBLES, sequences.log_lengths, 2, QIPF_ANY_ROWS, 0, "sequence_log_lengths")              \
    PART(DOUBLES, sequences.marks[QIPF_REASON_ERROR], 2, QIPF_ANY_ROWS,                            \
         model->sequences.log_lengths.count, "sequence_error_marks")                               \
    PART(DOUBLES, sequences.tables[QIPF_REASON_ERROR], 2,                                          \
         model->sequences.uncertainty_table.count, 0, "sequence_error_table")                      \
    PART(DOUBLES, sequences.marks[QIPF_REASON_NOVELTY], 2, QIPF_ANY_ROWS,                          \
         model->sequences.log_lengths.count, "sequence_novelty_marks")                             \
    PART(DOUBLES, sequences.tables[QIPF_REASON_NOVELTY], 2,                                        \
         model->sequences.uncertainty_table.count, 0, "sequence_novelty_table")                    \
    PART(DOUBLES, sequences.uncertainty_table, 2, QIPF_ANY_ROWS, 0, "sequence_uncertainty_table")  \
    PART(DOUBLES, spread.origin, 2, QIPF_ANY_ROWS, 0, "spread_origin")                             \
    PART(DOUBLES, spread.weights, 2, QIPF_ANY_ROWS, 0, "spread_weights")                           \
    PART(DOUBLES, between.origin, 2, QIPF_ANY_ROWS, 0, "between_origin")                           \
    PART(DOUBLES, between.weights, 2, QIPF_ANY_ROWS, 0, "between_weights")                         \
    PART(DOUBLES, transform.mean, 1, qipf_source_width(model), 0, "transform_mean")                \
    PART(DOUBLES, transform.scale, 1, model->info.dimension, 0, "transform_scale")                 \
    PART(FLOATS, spread.whitening, 2, model->spread.origin.count,                                  \
         qipf_padded_columns(model->spread.weights.count), "spread_whitening")                     \
    PART(FLOATS, spread.means, 2, model->spread.class_axes + 1,                                    \
         qipf_padded_columns(model->spread.classes), "spread_means")                               \
    PART(FLOATS, between.whitening, 2, model->between.origin.count,                                \
         qipf_padded_columns(model->between.weights.count), "between_whitening")                   \
    PART(FLOATS, between.means, 2, model->between.class_axes + 1,                                  \
         qipf_padded_columns(model->between.classes), "between_means")                             \
    PART(FLOATS, transform.projection, 1, qipf_source_width(model),                                \
         qipf_padded_columns(model->info.dimension), "transform_projection")

/* clang-format on */

/* The C type behind each type of row. */
#define QIPF_C_SWITCH bool
#define QIPF_C_WORD unsigned /* an index into the row's `words`, where 0 is "auto" */
#define QIPF_C_SIZE size_t
#define QIPF_C_COUNT size_t /* 1 or more */
#define QIPF_C_NUMBER double
#define QIPF_C_NON_NEGATIVE double
#define QIPF_C_POSITIVE double
#define QIPF_C_SHARE double /* strictly between 0 and 1 */
#define QIPF_C_TEXT const char *
#define QIPF_C_NAMES qipf_names
#define QIPF_C_POSITIVES qipf_array /* only for FIT rows */
#define QIPF_C_DOUBLES qipf_array
#define QIPF_C_FLOATS qipf_float_array
#define QIPF_C_BYTES qipf_byte_array

#define QIPF_DECLARE(type, name, ...) QIPF_C_##type name;
#define QIPF_SKIP(...)

#endif
