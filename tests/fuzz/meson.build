# scripts/fuzz adds the instrumentation and runs these.
fuzz_dep = declare_dependency(
  link_with: static_library('fuzz', 'fuzz.c', dependencies: record_dep),
  link_args: '-fsanitize=fuzzer',
  dependencies: record_dep,
)

foreach name : ['native', 'tensors', 'framing', 'events', 'replies', 'openai', 'editing', 'labels', 'record']
  executable(name, name + '.c', dependencies: fuzz_dep)
endforeach
executable('grpc', 'grpc.c', dependencies: [fuzz_dep, grpc_codec_dep])
executable('headers', 'headers.c', '../../server/upstream/headers.c', dependencies: fuzz_dep)
executable('model', 'model.c', 'model_mutator.c', dependencies: fuzz_dep)

foreach name, formats : {
  'npy': '1<<FORMAT_NPY|1<<FORMAT_NPZ',
  'safetensors': '1<<FORMAT_SAFETENSORS',
  'tables': '1<<FORMAT_TEXT|1<<FORMAT_UTF16',
}
  executable(
    name,
    'arrays.c',
    c_args: '-DFUZZED_FORMATS=(@0@)'.format(formats),
    dependencies: [fuzz_dep, arrays_dep],
  )
endforeach
