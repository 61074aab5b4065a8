# Other folders include these headers as "proto/NAME.h".
proto_dep = declare_dependency(include_directories: include_directories('..'), dependencies: core_dep)
