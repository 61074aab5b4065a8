#include "schema.h"

#include "error.h"

#include <stdlib.h>
#include <string.h>

static size_t point_columns(const qipf_model *model) {
    return model->info.dimension;
}

static size_t projection_columns(const qipf_model *model) {
    return qipf_padded_columns(model->info.dimension);
}

static size_t output_columns(const qipf_model *model) {
    return model->info.output_width;
}

#define AT(member) offsetof(qipf_model, member)

/* The float array comes last, so that every array is aligned in the file. */
const qipf_stored_array qipf_stored_arrays[] = {
    {"centres", AT(centres), false, point_columns},
    {"log_masses", AT(log_masses), false, NULL},
    {"class_ends", AT(class_ends), false, NULL},
    {"centre_errors", AT(centre_errors), false, output_columns},
    {"kernel_widths", AT(widths), false, NULL},
    {"silverman", AT(silverman), false, NULL},
    {"energies", AT(energies), false, NULL},
    {"mode_means", AT(mode_means), false, NULL},
    {"novelty_table", AT(novelty_table), false, NULL},
    {"uncertainty_table", AT(uncertainty_table), false, NULL},
    {"linear_weights", AT(linear.weights), false, NULL},
    {"linear_lows", AT(linear.lows), false, NULL},
    {"linear_highs", AT(linear.highs), false, NULL},
    {"linear_knots", AT(linear.knots), false, NULL},
    {"linear_knot_values", AT(linear.knot_values), false, NULL},
    {"set_thresholds", AT(set_thresholds), false, NULL},
    {"mean_errors", AT(mean_errors), false, NULL},
    {"interval_factors", AT(interval_factors), false, NULL},
    {"constant_half_widths", AT(constant_half_widths), false, NULL},
    {"transform_mean", AT(transform.mean), false, NULL},
    {"transform_scale", AT(transform.scale), false, NULL},
    {"transform_projection", AT(transform.projection), true, projection_columns},
    {NULL, 0, false, NULL},
};

size_t qipf_stored_count(const qipf_model *model, const qipf_stored_array *array) {
    const void *member = (const char *)model + array->offset;
    return array->is_float ? ((const qipf_float_array *)member)->count
                           : ((const qipf_array *)member)->count;
}

const void *qipf_stored_data(const qipf_model *model, const qipf_stored_array *array) {
    const void *member = (const char *)model + array->offset;
    return array->is_float ? (const void *)((const qipf_float_array *)member)->values
                           : (const void *)((const qipf_array *)member)->values;
}

void qipf_store_array(qipf_model *model, const qipf_stored_array *array, const void *data,
                      size_t count) {
    void *member = (char *)model + array->offset;
    if (array->is_float) {
        *(qipf_float_array *)member = (qipf_float_array){data, count};
    } else {
        *(qipf_array *)member = (qipf_array){data, count};
    }
}

typedef enum { SIZE, NUMBER, FLAG, WORD, TEXT, NAMES } setting_type;

typedef struct {
    const char *name;
    setting_type type;
    size_t offset;
    const char *const *words;
} setting;

static const setting settings[] = {
    {"recipe", WORD, AT(info.recipe), qipf_recipe_names},
    {"task", WORD, AT(info.task), qipf_task_names},
    {"output_kind", WORD, AT(info.output_kind), qipf_output_kind_names},
    {"uncertainty_basis", WORD, AT(info.basis), qipf_basis_names},
    {"coverage_by", WORD, AT(info.coverage_by), qipf_coverage_by_names},
    {"query", WORD, AT(query), qipf_query_names},
    {"statistic", WORD, AT(statistic), qipf_statistic_names},
    {"output_width", SIZE, AT(info.output_width), NULL},
    {"activation_width", SIZE, AT(info.activation_width), NULL},
    {"classes", SIZE, AT(info.classes), NULL},
    {"modes", SIZE, AT(info.modes), NULL},
    {"centres", SIZE, AT(info.centres), NULL},
    {"dimension", SIZE, AT(info.dimension), NULL},
    {"window", SIZE, AT(info.window), NULL},
    {"flag_rate", NUMBER, AT(info.flag_rate), NULL},
    {"coverage", NUMBER, AT(info.coverage), NULL},
    {"decision_threshold", NUMBER, AT(info.decision_threshold), NULL},
    {"reference_error_rate", NUMBER, AT(info.reference_error_rate), NULL},
    {"damping", NUMBER, AT(damping), NULL},
    {"logit_depth", NUMBER, AT(logit_depth), NULL},
    {"unit_interval_share", NUMBER, AT(unit_interval_share), NULL},
    {"query_mean", NUMBER, AT(query_mean), NULL},
    {"query_deviation", NUMBER, AT(query_deviation), NULL},
    {"log_density_scale", NUMBER, AT(log_density_scale), NULL},
    {"shortest_row", NUMBER, AT(transform.shortest), NULL},
    {"longest_row", NUMBER, AT(transform.longest), NULL},
    {"represented_rows", NUMBER, AT(represented_rows), NULL},
    {"linear_intercept", NUMBER, AT(linear.intercept), NULL},
    {"familiar_distance", NUMBER, AT(familiar_distance), NULL},
    {"novelty_tail", NUMBER, AT(novelty_tail), NULL},
    {"either_array", FLAG, AT(info.either_array), NULL},
    {"outputs_optional", FLAG, AT(info.outputs_optional), NULL},
    {"reads_outputs", FLAG, AT(reads_outputs), NULL},
    {"checks_output_kind", FLAG, AT(checks_output_kind), NULL},
    {"exact", FLAG, AT(exact), NULL},
    {"unit_length", FLAG, AT(transform.unit_length), NULL},
    {"sets_use_error_probability", FLAG, AT(sets_use_error_probability), NULL},
    {"model_version", TEXT, AT(info.model_version), NULL},
    {"output_tensors", NAMES, AT(info.output_tensors), NULL},
    {"activation_tensors", NAMES, AT(info.activation_tensors), NULL},
    {"class_names", NAMES, AT(info.class_names), NULL},
};
enum { SETTING_COUNT = sizeof settings / sizeof *settings };

_Static_assert(sizeof(qipf_recipe) == sizeof(unsigned), "words are read through `unsigned`");

static json_t *names_to_json(const qipf_names *names) {
    json_t *list = json_array();
    for (size_t i = 0; i < names->count; i++) {
        if (json_array_append_new(list, json_string(names->items[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static json_t *setting_to_json(const setting *entry, const void *member) {
    switch (entry->type) {
    case SIZE: return json_integer((json_int_t) * (const size_t *)member);
    case NUMBER: return json_real(*(const double *)member);
    case FLAG: return json_boolean(*(const bool *)member);
    case WORD: return json_string(entry->words[*(const unsigned *)member]);
    case TEXT: return json_pack("s?", *(const char *const *)member);
    case NAMES: return names_to_json(member);
    }
    return NULL;
}

qipf_status qipf_settings_to_json(const qipf_model *model, json_t **object, qipf_error *error) {
    *object = json_object();
    for (const setting *entry = settings; entry < settings + SETTING_COUNT; entry++) {
        json_t *value = setting_to_json(entry, (const char *)model + entry->offset);
        if (json_object_set_new(*object, entry->name, value) != 0) {
            json_decref(*object);
            *object = NULL;
            return QIPF_FAIL(error, QIPF_BAD_INPUT, "cannot store %s: %s", entry->name,
                             entry->type == NUMBER ? "the data's values are too large"
                                                   : "it is not UTF-8 text");
        }
    }
    json_object_set(*object, "summary", model->summary);
    return QIPF_OK;
}

static bool names_from_json(const json_t *list, qipf_names *names, const char ***spare) {
    *names = (qipf_names){*spare, json_array_size(list)};
    for (size_t i = 0; i < names->count; i++) {
        const char *name = json_string_value(json_array_get(list, i));
        if (!name) {
            return false;
        }
        *(*spare)++ = name;
    }
    return json_is_array(list);
}

static bool setting_from_json(const setting *entry, const json_t *value, void *member,
                              const char ***spare_names) {
    switch (entry->type) {
    case SIZE:
        *(size_t *)member = (size_t)json_integer_value(value);
        return json_is_integer(value) && *(size_t *)member <= INT32_MAX;
    case NUMBER: *(double *)member = json_number_value(value); return json_is_number(value);
    case FLAG: *(bool *)member = json_is_true(value); return json_is_boolean(value);
    case WORD: {
        int index =
            json_is_string(value) ? qipf_name_index(entry->words, json_string_value(value)) : 0;
        *(unsigned *)member = (unsigned)index;
        return index > 0;
    }
    case TEXT:
        *(const char **)member = json_string_value(value);
        return json_is_string(value) || json_is_null(value);
    case NAMES: return names_from_json(value, member, spare_names);
    }
    return false;
}

qipf_status qipf_settings_from_json(qipf_model *model, qipf_error *error) {
    size_t name_count = 1;
    for (const setting *entry = settings; entry < settings + SETTING_COUNT; entry++) {
        name_count += json_array_size(json_object_get(model->settings, entry->name));
    }
    const char **spare_names = model->names = calloc(name_count, sizeof *model->names);
    if (!spare_names) {
        return QIPF_OUT_OF_MEMORY(error);
    }
    for (const setting *entry = settings; entry < settings + SETTING_COUNT; entry++) {
        if (!setting_from_json(entry, json_object_get(model->settings, entry->name),
                               (char *)model + entry->offset, &spare_names)) {
            return QIPF_FAIL(error, QIPF_BAD_MODEL, "its setting '%s' is missing or malformed",
                             entry->name);
        }
    }
    model->summary = json_incref(json_object_get(model->settings, "summary"));
    return QIPF_OK;
}
