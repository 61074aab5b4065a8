# The readers stand alone, so that tests and fuzzers can call them on a buffer.
arrays_dependencies = [core_dep, dependency('libzip'), cc.find_library('csv', has_headers: 'csv.h')]
arrays_dep = declare_dependency(
  link_with: static_library(
    'qipf_arrays',
    files(
      'arrays/array.c',
      'arrays/cells.c',
      'arrays/checkpoint.c',
      'arrays/files.c',
      'arrays/json.c',
      'arrays/lists.c',
      'arrays/members.c',
      'arrays/npy.c',
      'arrays/npz.c',
      'arrays/shards.c',
      'arrays/table.c',
      'arrays/tensors.c',
    ),
    dependencies: arrays_dependencies,
  ),
  include_directories: include_directories('.'),
  dependencies: arrays_dependencies,
)

qipf = executable(
  'qipf',
  files(
    'classes.c',
    'console.c',
    'fit.c',
    'inputs.c',
    'inspect.c',
    'labels.c',
    'late_labels.c',
    'main.c',
    'options.c',
    'results.c',
    'score.c',
    'scoring.c',
  ),
  dependencies: [arrays_dep, fit_dep, proto_dep],
  install: true,
)
