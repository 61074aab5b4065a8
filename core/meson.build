core_includes = include_directories('.', 'include')
core_libraries = [m_dep, jansson_dep, zlib_dep]
core_arguments = ['-fno-math-errno', '-fno-trapping-math']

# Only these files get instruction-set flags; kernels/select.c picks among them at run time.
vector_kernels = {
  'x86_64': {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mfma'],
  },
  'aarch64': {'neon': []},
}
# The tests spend most of their time in the inner loops of fits, which a sanitiser slows sevenfold.
# So `qipf` links bare copies of those loops ahead of the core. The daemon takes the same kernels,
# which must round alike in both. The libraries and the Check suites keep the sanitised ones.
wants_bare_copies = get_option('b_sanitize').contains('address')
bare_arguments = ['-fno-sanitize=all', '-O3']
bare_kernels = []
kernel_libraries = []
foreach name, flags : vector_kernels.get(host_machine.cpu_family(), {})
  source = 'kernels' / name + '.c'
  arguments = core_arguments + flags + ['-ffp-contract=fast']
  shared = {'include_directories': core_includes, 'gnu_symbol_visibility': 'hidden'}
  if get_option('b_sanitize') == 'thread'
    # They share nothing between threads that their callers do not.
    arguments += ['-fno-sanitize=thread', '-O3']
  elif wants_bare_copies
    bare = arguments + bare_arguments
    bare_kernels += static_library('qipf_bare_' + name, source, c_args: bare, kwargs: shared)
  endif
  kernel_libraries += static_library('qipf_' + name, source, c_args: arguments, kwargs: shared)
endforeach

core_static = static_library(
  'qipf_core',
  files(
    'answers/accuracy.c',
    'answers/answers.c',
    'answers/assessment.c',
    'answers/classes.c',
    'answers/confusions.c',
    'answers/features.c',
    'answers/flags.c',
    'answers/intervals.c',
    'answers/labelled_share.c',
    'answers/labels.c',
    'answers/measured.c',
    'answers/mode_bands.c',
    'answers/neighbours.c',
    'answers/novelty.c',
    'answers/point.c',
    'answers/reply_tokens.c',
    'answers/score.c',
    'answers/sequences.c',
    'answers/stream.c',
    'answers/tokens.c',
    'batch/batch.c',
    'batch/faults.c',
    'batch/fields.c',
    'batch/matrix.c',
    'batch/results.c',
    'batch/sequences.c',
    'compat/rows.c',
    'error.c',
    'field/cloud.c',
    'field/compact.c',
    'field/cut.c',
    'field/expansion.c',
    'field/grid.c',
    'field/history.c',
    'field/line.c',
    'field/nearest.c',
    'field/search.c',
    'field/silverman.c',
    'field/sweep.c',
    'field/table.c',
    'field/tree.c',
    'field/tree_sum.c',
    'kernels/reference.c',
    'kernels/select.c',
    'model/columns.c',
    'model/describe.c',
    'model/model.c',
    'model/read.c',
    'model/schema.c',
    'model/shed.c',
    'model/validate.c',
    'model/write.c',
    'names.c',
    'recipes/cloud_query.c',
    'recipes/evidence.c',
    'recipes/gather.c',
    'recipes/gaussians.c',
    'recipes/outputs.c',
    'recipes/replies.c',
    'recipes/rounding.c',
    'recipes/scalar_query.c',
    'recipes/sigmoids.c',
    'recipes/signal.c',
    'recipes/transform.c',
    'safetensors.c',
  ),
  c_args: core_arguments,
  include_directories: core_includes,
  dependencies: core_libraries,
  link_whole: kernel_libraries,
  gnu_symbol_visibility: 'hidden',
)

# The programs link the core statically, so they run from any prefix.
core_dep = declare_dependency(
  link_with: core_static,
  include_directories: core_includes,
  dependencies: core_libraries,
)

# A wheel cannot hold the links that lead to a library with a version in its name.
library_version = get_option('python') ? {} : {'version': meson.project_version()}
libqipf = shared_library(
  'qipf',
  link_whole: core_static,
  dependencies: core_libraries,
  kwargs: library_version,
  install: true,
)
install_headers('include/qipf.h')
import('pkgconfig').generate(
  name: 'qipf',
  description: 'Uncertainty scores from the modes of a quantum information potential field',
  libraries: ['-L${libdir}', '-lqipf'],
)

subdir('fit')
