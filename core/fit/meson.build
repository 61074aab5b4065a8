linear_algebra = [dependency('lapack'), dependency('blas')]
cc.has_header('lapack.h', dependencies: linear_algebra, required: true)

fit_static = static_library(
  'qipf_fit',
  files(
    'base/job.c',
    'base/linalg.c',
    'base/neighbours.c',
    'base/settings.c',
    'base/weights.c',
    'build.c',
    'calibration/auroc.c',
    'calibration/calibration.c',
    'calibration/curve.c',
    'calibration/errors.c',
    'calibration/intervals.c',
    'calibration/label_doubts.c',
    'calibration/max_error.c',
    'calibration/mode_sample.c',
    'calibration/regression.c',
    'calibration/selection.c',
    'calibration/sets.c',
    'calibration/uncertainty.c',
    'calibration/widening.c',
    'centres/centre_set.c',
    'centres/codebook.c',
    'centres/effort.c',
    'centres/examples.c',
    'centres/grouping.c',
    'centres/reduce.c',
    'data/class_agreement.c',
    'data/class_names.c',
    'data/copies.c',
    'data/gaps.c',
    'data/groups.c',
    'data/label_agreement.c',
    'data/labels.c',
    'data/multilabel.c',
    'data/network.c',
    'data/replies.c',
    'data/resolve.c',
    'data/review.c',
    'data/rows.c',
    'data/sources.c',
    'data/target_agreement.c',
    'data/units.c',
    'fit.c',
    'promises.c',
    'recipes/activations.c',
    'recipes/covariance.c',
    'recipes/design.c',
    'recipes/embedding.c',
    'recipes/given_centres.c',
    'recipes/reference.c',
    'recipes/signal.c',
    'recipes/signs.c',
    'recipes/signal_blocks.c',
    'recipes/whiten.c',
    'recipes/widths.c',
    'sequences/head.c',
    'sequences/marks.c',
    'sequences/risk.c',
    'sequences/tokens.c',
  ),
  c_args: core_arguments,
  dependencies: [core_dep.partial_dependency(includes: true), core_libraries, linear_algebra],
  gnu_symbol_visibility: 'hidden',
)

inner_loops = files('../field/sweep.c', 'base/linalg.c', 'calibration/regression.c')
bare_libraries = bare_kernels
if wants_bare_copies
  bare_libraries += static_library(
    'qipf_bare_loops',
    inner_loops,
    c_args: core_arguments + bare_arguments,
    dependencies: [core_dep.partial_dependency(includes: true), core_libraries, linear_algebra],
  )
endif

fit_dep = declare_dependency(link_with: fit_static, dependencies: [core_dep, linear_algebra])

# Fitting calls code that libqipf does not export, so it takes a hidden copy of that code.
libqipf_fit = shared_library(
  'qipf-fit',
  link_whole: fit_static,
  link_with: [libqipf, core_static],
  link_args: '-Wl,--exclude-libs,libqipf_core.a',
  dependencies: [core_libraries, linear_algebra],
  kwargs: library_version,
  install: true,
  install_rpath: '$ORIGIN',
)
install_headers('../include/qipf_fit.h')
import('pkgconfig').generate(
  name: 'qipf-fit',
  description: 'Fitting models for libqipf',
  libraries: ['-L${libdir}', '-lqipf-fit'],
  requires: 'qipf = ' + meson.project_version(),
)
