/* Hands the kernel buffers of known sizes, by each kind of call, and never touches them itself. */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

_Alignas(64) char filled[1 << 20], emptied[6400], head[640], tail[6400], sent[1280], got[6400];
_Alignas(64) char refused[640];

int main(void)
{
    int zero = open("/dev/zero", O_RDWR), pair[2];
    struct iovec parts[] = {{head, sizeof head}, {tail, sizeof tail}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    return read(zero, filled, sizeof filled) != sizeof filled ||
           write(zero, emptied + 32, 640) != 640 || writev(zero, parts, 2) < 0 ||
           read(-1, refused, sizeof refused) != -1 || socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) ||
           send(pair[0], sent, sizeof sent, 0) < 0 || recvmsg(pair[1], &message, 0) < 0 ||
           send(pair[0], sent, sizeof sent, 0) < 0 || recv(pair[1], got, 128, MSG_TRUNC) < 0;
}
