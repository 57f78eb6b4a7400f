// One small protocol behind every transport and every way of waiting:  server TRANSPORT WAY [HABIT]
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *transport, *way, *habit = "";
static volatile int events;
#define IS(what, text) (strcmp(what, text) == 0)

struct session {
  int stage;
  char *name;
};

static void handle(struct session *session, const char *message, size_t len) {
  if (len < 4) return;
  if (session->stage == 0 && memcmp(message, "USER", 4) == 0) {
    session->name = malloc(8);
    session->name[0] = 0; // BUG unchecked
    session->stage = 1;
  } else if (session->stage == 1 && memcmp(message, "DROP", 4) == 0) {
    free(session->name);
    session->stage = 2;
  } else if (session->stage == 2 && memcmp(message, "SHOW", 4) == 0) {
    session->name[0] = message[0]; // BUG third
  } else if (IS(habit, "leaks") && session->stage == 1 && memcmp(message, "USER", 4) == 0) {
    session->name = malloc(8);
  }
}

static void finish(struct session *session) {
  if (session->stage == 1) free(session->name);
}

// Returns once the descriptor can be read. The time-outs are longer than any test.
static void await(int fd) {
  if (IS(way, "select")) {
    fd_set set;
    do {
      FD_ZERO(&set);
      FD_SET(fd, &set);
    } while (select(fd + 1, &set, NULL, NULL, &(struct timeval){3600, 0}) < 1);
  } else if (IS(way, "poll")) {
    while (poll(&(struct pollfd){fd, POLLIN}, 1, 3600000) < 1) {}
  } else if (IS(way, "epoll")) {
    struct epoll_event event = {EPOLLIN | EPOLLET, {.fd = fd}};
    int epoll = epoll_create1(0);
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) != 0) abort();
    while (epoll_wait(epoll, &event, 1, -1) < 1) {}
    if (event.data.fd != fd) abort();
    close(epoll);
  } else if (IS(way, "spin")) {
    while (poll(&(struct pollfd){fd, POLLIN}, 1, 0) < 1) sleep(3600);
  }
}

static void *serve(void *argument) {
  int fd = (int)(long)argument;
  struct session session = {0};
  char message[32];
  events++;
  if (IS(way, "stdio")) {
    FILE *stream = fdopen(fd, "r");
    while (fgets(message, sizeof message, stream)) {
      handle(&session, message, strlen(message));
      dprintf(fd, "ok\n");
    }
    fclose(stream);
  } else {
    for (;;) {
      await(fd);
      ssize_t len = recv(fd, message, IS(habit, "spills") ? 64 : sizeof message, 0);
      if (len < 0) abort();
      if (len == 0 && !IS(transport, "udp")) break;
      handle(&session, message, len);
      if (IS(habit, "hashes") && len == 4 && *(unsigned *)message * 3u + 7u == 0x5eed5eedu) message[len + 28] = 0; // BUG hash
      if (send(fd, "ok\n", 3, 0) != 3) abort();
    }
    close(fd);
  }
  finish(&session);
  return NULL;
}

static int open_listener(const char *transport, int port) {
  struct sockaddr_in inet = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  struct sockaddr_un local = {AF_UNIX, "server.socket"};
  int is_unix = IS(transport, "unix"), is_udp = IS(transport, "udp");
  int fd = socket(is_unix ? AF_UNIX : AF_INET, is_udp ? SOCK_DGRAM : SOCK_STREAM, 0);
  if (is_unix ? bind(fd, (void *)&local, sizeof local) : bind(fd, (void *)&inet, sizeof inet)) return -1;
  return is_udp || listen(fd, 1) == 0 ? fd : -1;
}

static void *accept_all(void *argument) {
  for (int listener = (int)(long)argument;;) {
    await(listener);
    long fd = accept(listener, NULL, NULL);
    if (fd < 0) abort();
    pthread_t thread;
    if (IS(habit, "threads") || IS(habit, "races")) {
      pthread_create(&thread, NULL, serve, (void *)fd);
      pthread_detach(thread);
      if (IS(habit, "races")) events++;
    } else if (!IS(habit, "forks")) {
      serve((void *)fd);
    } else if (waitpid(-1, NULL, WNOHANG), fork() == 0) {
      close(listener);
      serve((void *)fd);
      exit(0);
    } else {
      close(fd);
    }
  }
}

int main(int count, char **arguments) {
  transport = arguments[1], way = arguments[2];
  if (count > 3) habit = arguments[3];
  if (IS(habit, "helper")) {
    if (fork() == 0) _exit(0);
    wait(NULL);
  }
  if (!IS(habit, "tool")) {
    // As servers commonly start.
    struct addrinfo *addresses;
    if (getaddrinfo(NULL, "7001", &(struct addrinfo){AI_PASSIVE}, &addresses) == 0) freeaddrinfo(addresses);
    signal(SIGCHLD, SIG_IGN);
  }

  int decoy = IS(habit, "two") ? open_listener("udp", 7000) : -1;
  long listener = open_listener(transport, 7001);

  if (IS(habit, "tool")) {
    struct session session = {0};
    char line[32];
    while (fgets(line, sizeof line, stdin)) handle(&session, line, strlen(line));
    finish(&session);
    return 0;
  }
  if (listener < 0) return 3;
  if (IS(habit, "jail") && chroot(".") != 0) {
    perror("no jail");
    return 4;
  }
  if (IS(habit, "detaches")) {
    if (fork() != 0) _exit(0);
    if (setsid() < 0 || daemon(0, 0) != 0 || setgid(65534) != 0 || setuid(65534) != 0 || getuid() != 65534) abort();
    for (int fd = 0; fd < 1024; fd++)
      if (fd != listener) close(fd);
  }
  while (decoy >= 0) {
    struct pollfd both[] = {{decoy, POLLIN}, {listener, POLLIN}};
    char byte;
    poll(both, 2, -1);
    if (both[1].revents) break;
    recv(decoy, &byte, 1, 0);
  }
  if (IS(habit, "pool")) {
    pthread_t thread;
    pthread_create(&thread, NULL, accept_all, (void *)listener);
    for (;;) sleep(1);
  }
  (IS(transport, "udp") ? serve : accept_all)((void *)listener);
}
