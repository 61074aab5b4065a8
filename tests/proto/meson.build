foreach name : [
  'event',
  'numbers',
  'oip',
  'record',
  'text',
]
  program = executable('test_' + name, 'test_' + name + '.c', dependencies: [check_dep, record_dep])
  test(name, program, suite: 'proto')
endforeach
