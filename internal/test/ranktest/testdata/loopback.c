// mpirun and torchrun listen on every interface, and have no option against it. Preloaded into them, this turns each
// such bind into one on loopback.
#define _GNU_SOURCE
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int fd, __CONST_SOCKADDR_ARG given, socklen_t length) {
	union { struct sockaddr_in v4; struct sockaddr_in6 v6; } narrowed;
	const struct sockaddr *address = given.__sockaddr__;
	if (address->sa_family == AF_INET && given.__sockaddr_in__->sin_addr.s_addr == htonl(INADDR_ANY)) {
		narrowed.v4 = *given.__sockaddr_in__;
		narrowed.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
		address = (const struct sockaddr *)&narrowed;
	} else if (address->sa_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&given.__sockaddr_in6__->sin6_addr)) {
		// A socket for both families is mostly reached through IPv4.
		static const struct in6_addr mapped = {{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 255, 255, 127, 0, 0, 1}}};
		int only = 0;
		socklen_t size = sizeof only;
		getsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &only, &size);
		narrowed.v6 = *given.__sockaddr_in6__;
		narrowed.v6.sin6_addr = only ? in6addr_loopback : mapped;
		address = (const struct sockaddr *)&narrowed;
	}
	return syscall(SYS_bind, fd, address, length);
}
