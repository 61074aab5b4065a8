# A library of its own, so that only the daemon needs protobuf-c.
protobuf_c_dep = dependency('libprotobuf-c')
protoc_c = find_program('protoc-c')
message_sources = []
message_headers = []
foreach name : ['inference', 'health']
  generated = custom_target(
    name + '.pb-c',
    input: name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [protoc_c, '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@PLAINNAME@'],
  )
  message_sources += generated[0]
  message_headers += generated[1]
endforeach

grpc_codec_dep = declare_dependency(
  link_with: [
    static_library(
      'qipf_grpc_codec',
      files('inputs.c', 'message.c', 'reply.c', 'request.c'),
      message_headers,
      dependencies: [proto_dep, protobuf_c_dep],
    ),
    # Its warnings are not ours to mend.
    static_library(
      'qipf_grpc_messages',
      message_sources,
      message_headers,
      c_args: '-w',
      dependencies: protobuf_c_dep,
    ),
  ],
  dependencies: [proto_dep, protobuf_c_dep],
  sources: message_headers,
)
