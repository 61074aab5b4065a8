project(
  'qipf',
  'c',
  version: '0.3.0',
  license: 'Apache-2.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'warning_level=3', 'buildtype=release'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DQIPF_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments('-Wshadow', '-Wvla', '-Wstrict-prototypes', '-Wmissing-prototypes'),
  language: 'c',
)

m_dep = cc.find_library('m')
jansson_dep = dependency('jansson')
zlib_dep = dependency('zlib')

subdir('core')
subdir('common')
subdir('proto')
subdir('record')
subdir('server')
subdir('cli')
if get_option('python')
  subdir('python')
endif
if get_option('tests')
  subdir('tests')
endif
if get_option('fuzzers')
  subdir('tests/fuzz')
endif
if get_option('benchmarks')
  subdir('bench')
endif
