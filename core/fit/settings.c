#include "steps.h"

#define RECIPE(name) (1U << QIPF_RECIPE_##name)

enum {
    DEFAULT_WINDOW = 1024,
    ONE_NUMBER = RECIPE(CENTRES) | RECIPE(WEIGHTS) | RECIPE(ACTIVATIONS),
    FIXED_CENTRES = RECIPE(REFERENCE) | RECIPE(CENTRES) | RECIPE(WEIGHTS)
};

qipf_fit_settings qipf_fit_defaults(void) {
    return (qipf_fit_settings){.damping = 0.05, .window = -1};
}

static void expect(fit_job *job, bool holds, const char *message) {
    if (!holds) {
        fit_fail(job, QIPF_BAD_USAGE, "%s", message);
    }
}

static void only_for(fit_job *job, bool given, const char *flag, unsigned recipes) {
    if (given && !(recipes & 1U << job->settings.recipe)) {
        fit_fail(job, QIPF_BAD_USAGE, "%s does not apply to the recipe '%s'", flag,
                 qipf_recipe_names[job->settings.recipe]);
    }
}

static bool is_width(double value) {
    return value >= 1e-100 && value <= 1e100;
}

static void check_ranges(fit_job *job) {
    const qipf_fit_settings *settings = &job->settings;
    expect(job, settings->sigma == 0 || is_width(settings->sigma), "--sigma must be above 0");
    expect(job, settings->silverman_count <= QIPF_MAX_WIDTHS, "--silverman takes up to 8 values");
    for (size_t i = 0; i < settings->silverman_count; i++) {
        expect(job, is_width(settings->silverman[i]), "--silverman takes multiples above 0");
    }
    expect(job, settings->sigma == 0 || settings->silverman_count == 0,
           "give --sigma or --silverman, not both");
    expect(job, settings->modes <= QIPF_MAX_MODES, "--modes must be from 1 to 32");
    expect(job, settings->damping >= 0 && settings->damping <= 1e6,
           "--damping must be from 0 to 1e6");
    expect(job, settings->window <= INT32_MAX, "--window is too large; 0 is unlimited");
    expect(job, settings->flag_rate >= 0 && settings->flag_rate < 1,
           "--flag-rate must be between 0 and 1, such as 0.05");
    expect(job, settings->coverage >= 0 && settings->coverage < 1,
           "--coverage must be between 0 and 1, such as 0.9");
    expect(job, settings->decision_threshold >= 0 && settings->decision_threshold < 1,
           "--decision-threshold must be a probability between 0 and 1");
    expect(job,
           settings->output_tensors.count <= QIPF_MAX_TENSOR_NAMES &&
               settings->activation_tensors.count <= QIPF_MAX_TENSOR_NAMES,
           "--output-tensors and --activation-tensors take up to 64 names each");
}

static void check_against_recipe(fit_job *job) {
    const qipf_fit_settings *settings = &job->settings;
    const qipf_fit_data *data = &job->data;
    bool outputs = data->rows.outputs.data;
    bool activations = data->rows.activations.data;
    only_for(job, data->centres.data, "--centres or --checkpoint",
             RECIPE(CENTRES) | RECIPE(WEIGHTS));
    only_for(job, data->masses.data, "--masses", RECIPE(CENTRES) | RECIPE(WEIGHTS));
    only_for(job, data->signal.data, "--signal", RECIPE(SIGNAL));
    only_for(job, outputs || activations || data->labels.data,
             "--outputs, --activations or --labels", ~RECIPE(SIGNAL));
    only_for(job, settings->silverman_count, "--silverman", ~RECIPE(REFERENCE));
    only_for(job, settings->window >= 0, "--window", RECIPE(SIGNAL));
    only_for(job, settings->directions, "--directions", RECIPE(REFERENCE));
    only_for(job, settings->query, "--query", ONE_NUMBER);
    only_for(job, settings->standardise, "--standardise", RECIPE(WEIGHTS));
    only_for(job, settings->max_centres || settings->reduction, "--max-centres or --reduce",
             FIXED_CENTRES);
    expect(job, !data->labels.data || outputs,
           "--labels needs --outputs, to tell right from wrong");

    switch (settings->recipe) {
    case QIPF_RECIPE_CENTRES:
        expect(job, data->centres.data, "the recipe 'centres' needs --centres");
        break;
    case QIPF_RECIPE_WEIGHTS:
        expect(job, data->centres.data && outputs,
               "the recipe 'weights' needs --checkpoint, and --outputs on held-out rows to "
               "calibrate with");
        break;
    case QIPF_RECIPE_ACTIVATIONS:
        expect(job, outputs && activations,
               "the recipe 'activations' needs --outputs and --activations on held-out rows");
        break;
    case QIPF_RECIPE_SIGNAL:
        expect(job, data->signal.data, "the recipe 'signal' needs --signal");
        break;
    default:
        expect(job, outputs || activations,
               "nothing to fit on: give --outputs, --activations or both, from held-out rows");
    }
}

static qipf_basis resolve_basis(fit_job *job) {
    const qipf_fit_settings *settings = &job->settings;
    bool labels = job->data.labels.data;
    bool regression = settings->task == QIPF_TASK_REGRESSION;
    expect(job, settings->basis != QIPF_BASIS_ERROR || (labels && !regression),
           "--basis error needs class labels");
    expect(job, settings->basis != QIPF_BASIS_INTERVAL || (labels && regression),
           "--basis interval needs regression labels");
    expect(job, settings->coverage_by != QIPF_COVER_CLASS || !regression,
           "--coverage-by class does not apply to regression");
    if (settings->basis) {
        return settings->basis;
    }
    if (labels) {
        return regression ? QIPF_BASIS_INTERVAL : QIPF_BASIS_ERROR;
    }
    bool density =
        settings->recipe == QIPF_RECIPE_REFERENCE || settings->recipe == QIPF_RECIPE_CENTRES;
    return density ? QIPF_BASIS_NOVELTY : QIPF_BASIS_MODES;
}

void fit_resolve_settings(fit_job *job) {
    qipf_fit_settings *settings = &job->settings;
    if (!settings->recipe) {
        settings->recipe = job->data.centres.data  ? QIPF_RECIPE_CENTRES
                           : job->data.signal.data ? QIPF_RECIPE_SIGNAL
                                                   : QIPF_RECIPE_REFERENCE;
    }
    check_ranges(job);
    check_against_recipe(job);

    qipf_recipe recipe = settings->recipe;
    size_t modes = recipe == QIPF_RECIPE_ACTIVATIONS || recipe == QIPF_RECIPE_SIGNAL ? 10 : 8;
    size_t window = settings->window >= 0 ? (size_t)settings->window : DEFAULT_WINDOW;
    qipf_model *draft = &job->draft;
    draft->info = (qipf_info){
        .recipe = recipe,
        .task = settings->task ? settings->task : QIPF_TASK_CLASSIFICATION,
        .output_kind = QIPF_KIND_LOGITS,
        .basis = resolve_basis(job),
        .coverage_by = settings->coverage_by ? settings->coverage_by : QIPF_COVER_ALL,
        .modes = settings->modes ? settings->modes : modes,
        .dimension = 1,
        .window = recipe == QIPF_RECIPE_SIGNAL ? window : 0,
        .flag_rate = settings->flag_rate > 0 ? settings->flag_rate : 0.05,
        .coverage = settings->coverage > 0 ? settings->coverage : 0.9,
        .decision_threshold = settings->decision_threshold > 0 ? settings->decision_threshold : 0.5,
        .model_version = settings->model_version,
        .output_tensors = settings->output_tensors,
        .activation_tensors = settings->activation_tensors,
    };
    draft->exact = settings->exact;
    draft->damping = settings->damping;
    draft->query = settings->query ? settings->query : QIPF_QUERY_TOP;
    draft->statistic = settings->statistic             ? settings->statistic
                       : recipe == QIPF_RECIPE_WEIGHTS ? QIPF_STATISTIC_MEAN
                                                       : QIPF_STATISTIC_STD;
    draft->query_deviation = 1;
    draft->logit_depth = 1;
    draft->novelty_tail = 0.029;
}
