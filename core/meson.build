core_includes = include_directories('.', 'include')

core_static = static_library(
  'qipf_core',
  files('error.c', 'matrix.c', 'names.c', 'safetensors.c'),
  include_directories: core_includes,
  dependencies: [m_dep, jansson_dep, zlib_dep],
)

# The programs link the core statically, so they run from any prefix.
core_dep = declare_dependency(
  link_with: core_static,
  include_directories: core_includes,
  dependencies: [m_dep, jansson_dep, zlib_dep],
)

fit_dep = declare_dependency(dependencies: core_dep)
