python = find_program('python3')
status_html = custom_target(
  'status_html.h',
  input: ['embed.py', 'status.html'],
  output: 'status_html.h',
  command: [python, '@INPUT0@', 'status_html', '@INPUT1@', '@OUTPUT@'],
)
openapi_json = custom_target(
  'openapi_json.h',
  input: ['embed.py', '../proto/openapi.json'],
  output: 'openapi_json.h',
  command: [python, '@INPUT0@', 'openapi_json', '@INPUT1@', '@OUTPUT@'],
)

server_sources = files(
  'connections.c',
  'dispatch.c',
  'event_routes.c',
  'exchange.c',
  'http.c',
  'intake.c',
  'listener.c',
  'log.c',
  'metrics.c',
  'native_routes.c',
  'oip_routes.c',
  'options.c',
  'pool.c',
  'record_store.c',
  'recorder.c',
  'recording.c',
  'registry.c',
  'resources.c',
  'results_log.c',
  'routes.c',
  'scoring.c',
  'secret.c',
  'spool.c',
  'stats.c',
  'status.c',
  'streams.c',
  'watcher.c',
)
microhttpd_dep = dependency('libmicrohttpd', version: '>=0.9.71')
server_libraries = [
  proto_dep,
  microhttpd_dep,
  dependency('libuv', version: '>=1.40'),
  dependency('threads'),
]
server_dep = declare_dependency(
  link_with: static_library(
    'qipf_server',
    server_sources,
    status_html,
    openapi_json,
    dependencies: server_libraries,
  ),
  dependencies: server_libraries,
)

qipfd = executable('qipfd', 'main.c', dependencies: server_dep, install: true)
