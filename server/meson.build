python = find_program('python3')
pages = []
foreach page : ['status', 'review']
  pages += custom_target(
    page + '_html.h',
    input: ['embed.py', 'routes' / page + '.html'],
    depend_files: files(
      'routes/page_common.js',
      'routes/page_head.html',
      'routes/page_login.html',
      'routes/page_logo.html',
    ),
    output: page + '_html.h',
    command: [python, '@INPUT0@', page + '_html', '@INPUT1@', '@OUTPUT@'],
  )
endforeach
openapi_json = custom_target(
  'openapi_json.h',
  input: ['embed.py', '../proto/openapi.json'],
  output: 'openapi_json.h',
  command: [python, '@INPUT0@', 'openapi_json', '@INPUT1@', '@OUTPUT@'],
)

server_sources = files(
  'grpc/call.c',
  'grpc/channel.c',
  'grpc/grpc.c',
  'grpc/peers.c',
  'grpc/reply.c',
  'grpc/session.c',
  'grpc/streams.c',
  'http/connections.c',
  'http/http.c',
  'http/intake.c',
  'http/listener.c',
  'http/router.c',
  'http/sockets.c',
  'models/measurer.c',
  'models/registry.c',
  'models/streams.c',
  'models/watcher.c',
  'pipeline/admission.c',
  'pipeline/dispatch.c',
  'pipeline/job.c',
  'pipeline/scoring.c',
  'pipeline/stages.c',
  'proxy/dialects.c',
  'proxy/openai.c',
  'proxy/relay.c',
  'review/export.c',
  'review/groups.c',
  'review/queue.c',
  'routes/events.c',
  'routes/grpc.c',
  'routes/labels.c',
  'routes/metrics.c',
  'routes/native.c',
  'routes/oip.c',
  'routes/review.c',
  'routes/status.c',
  'routes/table.c',
  'runtime/link.c',
  'runtime/log.c',
  'runtime/options.c',
  'runtime/pool.c',
  'runtime/resources.c',
  'runtime/secret.c',
  'runtime/spool.c',
  'telemetry/labeller.c',
  'telemetry/recorder.c',
  'telemetry/results_log.c',
  'telemetry/stats.c',
)
microhttpd_dep = dependency('libmicrohttpd', version: '>=0.9.71')
server_libraries = [
  record_dep,
  grpc_codec_dep,
  common_dep,
  microhttpd_dep,
  dependency('gnutls'),
  dependency('libnghttp2', version: '>=1.43'),
  dependency('libuv', version: '>=1.40'),
  dependency('threads'),
]
server_dep = declare_dependency(
  link_with: static_library(
    'qipf_server',
    server_sources,
    pages,
    openapi_json,
    dependencies: server_libraries,
  ),
  dependencies: server_libraries,
)

qipfd = executable('qipfd', 'main.c', dependencies: server_dep, install: true)
