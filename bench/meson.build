executable('decode', 'decode.c', dependencies: proto_dep)
