//go:build cgo

// libpmix would listen on a loopback port that every user of the host can reach, and believe the uid
// that a client claims. It has no setting against that, so this program defines listen and accept itself,
// and the dynamic linker binds libpmix to them: its socket is replaced by one through which the node
// passes the connections that it has checked. Clients then talk to libpmix with no relay.
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE // which would define recv
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// With _GNU_SOURCE, glibc declares accept with a transparent union, which a definition cannot match.
#define accept libc_accept
#include <sys/socket.h>
#undef accept

#include "shim.h"

static int passing = -1, replaced = -1;

void take_connections_from(int fd) { passing = fd; }

int listener_is_replaced(void) { return replaced >= 0; }

int listen(int fd, int backlog) {
	int domain = AF_UNSPEC;
	socklen_t size = sizeof domain;
	getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size);
	if (domain == AF_UNIX) // PMIx 3 has one as well, in the private folder
		return syscall(SYS_listen, fd, backlog);
	if (replaced >= 0) {
		errno = EADDRINUSE;
		return -1;
	}
	replaced = dup3(passing, fd, O_CLOEXEC);
	return replaced < 0 ? -1 : 0;
}

int accept(int fd, struct sockaddr *address, socklen_t *size) {
	if (fd != replaced)
		return accept4(fd, address, size, 0);

	char byte;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct iovec data = {&byte, 1};
	struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
	ssize_t received = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
	if (received < 0)
		return -1;
	if (!CMSG_FIRSTHDR(&message)) {
		errno = received == 0 ? ECONNABORTED : EMFILE;
		return -1;
	}
	int connection;
	memcpy(&connection, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof connection);
	if (address)
		getpeername(connection, address, size);
	return connection;
}

// A client opens with its uid and gid as it sees them, which in a user namespace are not the ones that
// libpmix expects. The kernel has vouched for the client's real user, so the claim is put right.
ssize_t recv(int fd, void *buffer, size_t size, int flags) {
	const uint32_t ids[] = {geteuid(), getegid()};
	const char opening[] = {'n', 'a', 't', 'i', 'v', 'e', 0, 0, 0, 0, sizeof ids};
	ssize_t received = recvfrom(fd, buffer, size, flags, NULL, NULL);
	if (received >= (ssize_t)(sizeof opening + sizeof ids) && memcmp(buffer, opening, sizeof opening) == 0)
		memcpy((char *)buffer + sizeof opening, ids, sizeof ids);
	return received;
}
