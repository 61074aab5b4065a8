linear_algebra = [dependency('lapack'), dependency('blas')]

fit_static = static_library(
  'qipf_fit',
  files(
    'activations.c',
    'auroc.c',
    'calibration.c',
    'centre_set.c',
    'codebook.c',
    'copies.c',
    'curve.c',
    'design.c',
    'errors.c',
    'fit.c',
    'given_centres.c',
    'intervals.c',
    'job.c',
    'linalg.c',
    'network.c',
    'reduce.c',
    'reference.c',
    'regression.c',
    'rows.c',
    'sets.c',
    'settings.c',
    'signal.c',
    'uncertainty.c',
    'whiten.c',
    'widths.c',
  ),
  c_args: core_arguments,
  dependencies: [core_dep, linear_algebra],
)

fit_dep = declare_dependency(link_with: fit_static, dependencies: [core_dep, linear_algebra])
