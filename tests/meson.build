# Each Check program defines add_tests() and takes its main from here.
check_dep = declare_dependency(
  sources: files('check_main.c'),
  include_directories: include_directories('.'),
  dependencies: dependency('check'),
)

subdir('core')
subdir('proto')
