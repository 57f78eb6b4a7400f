// The system's side of libc. Nothing here asks a name service or reaches beyond the process's own sockets.
#include "../edge.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <execinfo.h>
#include <fcntl.h>
#include <grp.h>
#include <iconv.h>
#include <linux/capability.h>
#include <locale.h>
#include <math.h>
#include <mntent.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/ether.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <regex.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <wordexp.h>

int capget(void *, void *);

// Mathematics. The compiler would otherwise do some of these itself.
#define CALL(function) (hide(function))
EDGE(sincos, double cosine; CALL(sincos)(0, OUT(double), &cosine); check(cosine == 1))
EDGE(sincosf, float sine; CALL(sincosf)(0, &sine, OUT(float)); check(sine == 0))
EDGE(sincosl, long double cosine; CALL(sincosl)(0, OUT(long double), &cosine); check(cosine == 1))
EDGE(remquo, check(CALL(remquo)(7, 3, OUT(int)) == 1))
EDGE(remquol, check(CALL(remquol)(7, 3, OUT(int)) == 1))
EDGE(modfl, check(CALL(modfl)(2.5, OUT(long double)) == 0.5))
EDGE(lgamma_r, check(CALL(lgamma_r)(1, OUT(int)) == 0))
EDGE(rand_r, keep(rand_r(IN(unsigned, 1))))
EDGE(drand48_r, drand48_r(&(struct drand48_data){}, OUT(double)))

// Users and groups
EDGE(fgetpwent_r, FILE *list = stream_of("ada:x:7:7:Ada:/:/bin/sh\n"); char buffer[99]; struct passwd *user;
     check(fgetpwent_r(list, OUT(struct passwd), buffer, 99, &user) == 0 && user->pw_shell[6] == 'h');
     fclose(list))
EDGE(fgetgrent_r, FILE *list = stream_of("staff:x:7:ada,bob\n"); char buffer[99]; struct group group;
     check(fgetgrent_r(list, &group, buffer, 99, OUT(struct group *)) == 0 && group.gr_mem[1][2] == 'b');
     fclose(list))
EDGE(getresuid, uid_t other; getresuid(&other, &other, OUT(uid_t)))
EDGE(capget, unsigned header[2] = {_LINUX_CAPABILITY_VERSION_3}; check(capget(header, out(24)) == 0))

// Names
static const struct addrinfo numeric = {AI_NUMERICHOST | AI_NUMERICSERV, AF_INET, SOCK_STREAM};
static const struct sockaddr_in loopback = {AF_INET, 0x5000, {0x0100007f}};
EDGE(getaddrinfo, struct addrinfo *list; check(getaddrinfo(TEXT("127.0.0.1"), "80", &numeric, &list) == 0);
     check(list->ai_family == AF_INET); freeaddrinfo(list))
EDGE(getnameinfo, check(getnameinfo((void *)&loopback, sizeof loopback, NULL, 0, out(3), 9,
                                    NI_NUMERICHOST | NI_NUMERICSERV) == 0))
EDGE(gethostbyname2_r, struct hostent host, *found; char buffer[256];
     check(gethostbyname2_r("127.0.0.1", AF_INET, &host, buffer, 256, &found, OUT(int)) == 0);
     check(found->h_addr_list[0][3] == 1))
EDGE(ether_aton_r, check(ether_aton_r("1:2:3:4:5:6", out(6)) != NULL))
EDGE(ether_ntoa_r, ether_ntoa_r(&(struct ether_addr){1, 2, 3, 4, 5, 6}, out(sizeof "1:2:3:4:5:6")))
EDGE(inet_ntop_without_room, char name[1]; check(!inet_ntop(AF_INET, IN(struct in_addr, 1), name, 1)))

// Sockets and descriptors
static int ends[2];
#define CONNECTED(...)                                  \
  check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0); \
  check(write(ends[1], "four", 4) == 4);                \
  __VA_ARGS__;                                          \
  close(ends[0]);                                       \
  close(ends[1])
EDGE(accept, struct sockaddr peer; check(accept(-1, &peer, IN(socklen_t, sizeof peer)) == -1))
EDGE(getsockname_size, struct sockaddr own; CONNECTED(getsockname(ends[0], &own, IN(socklen_t, sizeof own))))
EDGE(recvmmsg, struct iovec part = {out(4), 4}; struct mmsghdr message = {{.msg_iov = &part, .msg_iovlen = 1}};
     CONNECTED(check(recvmmsg(ends[0], &message, 1, 0, NULL) == 1)))
EDGE(sendmmsg, struct iovec part = {TEXT("abc"), 4}; struct mmsghdr message = {{.msg_iov = &part, .msg_iovlen = 1}};
     CONNECTED(check(sendmmsg(ends[0], &message, 1, 0) == 1)))
EDGE(writev_unused_part, struct iovec parts[2] = {{"abc", 3}};
     CONNECTED(check(writev(ends[0], in(parts, sizeof parts), 2) == 3)))
EDGE(preadv2, struct iovec part = {out(4), 4}; CONNECTED(check(preadv2(ends[0], &part, 1, -1, 0) == 4)))
EDGE(ppoll, check(ppoll(IN(struct pollfd, -1), 1, &(struct timespec){}, NULL) == 0))
EDGE(eventfd_read, int event = eventfd(1, 0); check(eventfd_read(event, OUT(eventfd_t)) == 0); close(event))

// Files and streams
EDGE(fstatvfs, CONNECTED(check(fstatvfs(ends[0], OUT(struct statvfs)) == 0)))
EDGE(readdir_r, DIR *folder = opendir("/"); struct dirent entry;
     _Pragma("clang diagnostic ignored \"-Wdeprecated-declarations\"")
     check(readdir_r(folder, &entry, OUT(struct dirent *)) == 0 && entry.d_name[0]); closedir(folder))
EDGE(scandir, struct dirent **list; check(scandir(TEXT("/no such folder"), &list, NULL, NULL) == -1))
EDGE(getxattr, check(getxattr("/no such file", TEXT("user.name"), NULL, 0) == -1))
EDGE(readlink_path, char target[9]; check(readlink(TEXT("/no such link"), target, 9) == -1))
EDGE(canonicalize_file_name, free(canonicalize_file_name(TEXT("/"))))
EDGE(getmntent_r, FILE *list = stream_of("a /b c d 0 0\n"); char buffer[99];
     check(getmntent_r(list, OUT(struct mntent), buffer, 99)->mnt_dir[1] == 'b'); fclose(list))
EDGE(wordexp, wordexp_t words; check(wordexp(TEXT("a b"), &words, WRDE_NOCMD) == 0 && words.we_wordc == 2);
     wordfree(&words))
EDGE(fdopen, check(fdopen(-1, TEXT("r")) == NULL))
EDGE(setbuffer, FILE *stream = stream_of("a"); setbuffer(stream, out(200), 200); fclose(stream))

// Threads and signals
EDGE(pthread_attr_getstacksize, pthread_attr_t attributes; pthread_attr_init(&attributes);
     check(pthread_attr_getstacksize(&attributes, OUT(size_t)) == 0))
EDGE(pthread_mutexattr_gettype, check(pthread_mutexattr_gettype(&(pthread_mutexattr_t){}, OUT(int)) == 0))
EDGE(sched_getaffinity, check(sched_getaffinity(0, sizeof(cpu_set_t), OUT(cpu_set_t)) == 0))
EDGE(sem_getvalue, sem_t semaphore; sem_init(&semaphore, 0, 1); sem_getvalue(&semaphore, OUT(int)))
EDGE(sigprocmask, check(sigprocmask(SIG_BLOCK, NULL, OUT(sigset_t)) == 0))
EDGE(sigorset, sigset_t both, none = {}; sigorset(&both, &none, IN(sigset_t)); check(both.__val[0] == 0))
EDGE(sigtimedwait, check(sigtimedwait(&(sigset_t){}, NULL, IN(struct timespec)) == -1))
EDGE(sigaltstack, check(sigaltstack(NULL, OUT(stack_t)) == 0))

// Processes and timers
EDGE(prctl, check(prctl(PR_GET_PDEATHSIG, OUT(int), 0, 0, 0) == 0))
EDGE(mincore, check(mincore((void *)((uintptr_t)mincore & -4096), 4096, out(1)) == 0))
EDGE(getitimer, check(getitimer(ITIMER_VIRTUAL, OUT(struct itimerval)) == 0))
EDGE(timerfd_settime, check(timerfd_settime(-1, 0, IN(struct itimerspec), NULL) == -1))
EDGE(getloadavg, check(getloadavg(out(2 * sizeof(double)), 2) == 2))

// Others
EDGE(backtrace, check(backtrace(out(3 * sizeof(void *)), 3) == 3))
EDGE(confstr, check(confstr(_CS_PATH, out(4), 4) > 4))
EDGE(asctime, struct tm day; gmtime_r(&(time_t){0}, &day); check(asctime(in(&day, sizeof day)) != NULL))
EDGE(strxfrm_l, check(strxfrm_l(out(4), "abc", 9, newlocale(LC_ALL_MASK, "C", 0)) == 3))
EDGE(mbsnrtowcs_source, const char *from = TEXT("a\0bc"); wchar_t to[9]; mbsnrtowcs(to, &from, 5, 9, NULL))
EDGE(iconv_unconverted_input, iconv_t converter = iconv_open("ASCII", "UTF-8"); char letter;
     iconv(converter, &(char *){TEXT("abc")}, &(size_t){4}, &(char *){&letter}, &(size_t){1});
     iconv_close(converter))
EDGE(regfree, regex_t regex; regcomp(&regex, "a", 0); regfree(in(&regex, sizeof regex)))

#ifndef UNINITIALIZED_VALUES
// These would start a process or ask a name service if their checks came too late.
BAD(getpwnam_freed, FREED) { hide_pointer(getpwnam(freed_text("ada"))); }
BAD(posix_spawn_list_without_end, HEAP) {
  char **arguments = (char **)block(sizeof *arguments);
  *arguments = "name";
  keep(posix_spawn(&(pid_t){}, "/no such program", NULL, NULL, arguments, NULL));
}

// The overflow is in the strings, while the structure fits.
BAD(fgetpwent_r_buffer, HEAP) {
  struct passwd user, *found;
  keep(fgetpwent_r(stream_of("ada:x:7:7:Ada:/:/bin/sh\n"), &user, block(22), 26, &found));
}
#endif

GOOD(locking_all_memory_leaves_the_shadow_alone) { check(mlockall(MCL_FUTURE | MCL_ONFAULT) == 0); }
