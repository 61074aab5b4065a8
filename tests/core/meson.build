core_test_support = static_library(
  'core_test_support',
  files('models.c', 'support.c'),
  dependencies: [check_dep.partial_dependency(compile_args: true, includes: true), fit_dep],
)

foreach name : ['batch', 'cloud', 'columns', 'fit_library', 'line', 'measured', 'silverman', 'stream', 'score', 'token_batches', 'tree', 'model_file']
  test(
    'core_' + name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      c_args: '-DFIXTURES="@0@"'.format(meson.project_source_root() / 'tests/fixtures'),
      link_with: core_test_support,
      dependencies: [check_dep, fit_dep],
    ),
    timeout: 120,
  )
endforeach
