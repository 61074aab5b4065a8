proto_sources = files(
  'arena.c',
  'buffer.c',
  'compression.c',
  'event.c',
  'event_body.c',
  'fault.c',
  'native_decode.c',
  'native_encode.c',
  'number.c',
  'oip_reply.c',
  'oip_request.c',
  'oip_tensors.c',
  'record.c',
  'recorded.c',
  'roles.c',
  'scanner.c',
  'tensor.c',
  'tensor_set.c',
  'text.c',
)
proto_static = static_library('qipf_proto', proto_sources, dependencies: core_dep)

# Other folders include these headers as "proto/NAME.h".
proto_dep = declare_dependency(
  link_with: proto_static,
  include_directories: include_directories('..'),
  dependencies: core_dep,
)
