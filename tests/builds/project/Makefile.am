# libfront needs a library that is not installed yet, so `make install` links it again.
lib_LTLIBRARIES = libparse.la libfront.la
libparse_la_SOURCES = parse.c
libparse_la_LDFLAGS = -no-undefined -export-symbols-regex '^parse'
libfront_la_SOURCES = front.c
libfront_la_LIBADD = libparse.la

bin_PROGRAMS = tool
tool_LDADD = libfront.la

noinst_PROGRAMS = generate tool-static
tool_static_SOURCES = tool.c
tool_static_LDADD = libfront.la
tool_static_LDFLAGS = -static

BUILT_SOURCES = magic.h
magic.h: generate
	./generate $@
