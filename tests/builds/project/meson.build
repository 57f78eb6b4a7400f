project('tool', 'c', default_options: ['b_lto=true', 'buildtype=release'])

magic = custom_target('magic', output: 'magic.h', command: [executable('generate', 'generate.c'), '@OUTPUT@'])
parse = shared_library('parse', 'parse.c', magic, c_pch: 'pch/all.h', version: '1.2.0')
front = static_library('front', 'front.c', link_with: parse)
executable('tool', 'tool.c', link_with: front)
