AC_INIT([tool], [1])
AM_INIT_AUTOMAKE([foreign no-dependencies])
AC_PROG_CC
LT_INIT
AC_CHECK_FUNC([strdup], [], [AC_MSG_ERROR([a function of libc was not found])])
AC_CHECK_FUNC([no_such_function], [AC_MSG_ERROR([a missing function was found])])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
