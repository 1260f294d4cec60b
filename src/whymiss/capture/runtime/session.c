/* Says hello to whymiss and maps the memory that it hands over. No descriptor stays open, so the
 * program may close or count them as it likes. */
#include <linux/mman.h>
#include <linux/uio.h>
#include <linux/un.h>

#include "runtime.h"

enum { AF_UNIX = 1, SOCK_SEQPACKET = 5, SOL_SOCKET = 1, SO_PEERCRED = 17, MSG_NOSIGNAL = 0x4000 };

struct message { /* struct msghdr, which the kernel does not export */
    u64 name, name_size;
    struct iovec *parts;
    u64 part_count;
    void *control;
    u64 control_size, flags;
};

struct descriptors { /* an SCM_RIGHTS control message */
    u64 size;
    int level, type, arena, doorbell;
};

/* The loader's list of modules, as debuggers find it. */
extern const struct {
    u64 version;
    const struct module *first_module;
} _r_debug __attribute__((weak, visibility("default")));

struct ticket ticket;

const struct module *first_module(void) { return &_r_debug ? _r_debug.first_module : 0; }

noreturn void die(void)
{
    long self = SYS(getpid);
    for (;;)
        SYS(kill, self, SIGKILL);
}

/* Anyone may bind an abstract name once whymiss has gone, and the arena holds code. */
static bool is_our_user(long socket)
{
    struct { uint32_t pid, uid, gid; } peer = {0};
    uint32_t size = sizeof peer, user = 0;
    for (size_t i = 0; i < sizeof ticket.user; i++)
        user = user << 4 | (ticket.user[i] - (ticket.user[i] <= '9' ? '0' : 'a' - 10));
    return !SYS(getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == user;
}

static bool greet(long socket, u64 fork_token, struct descriptors *files)
{
    struct sockaddr_un address = {AF_UNIX, ""};
    memcpy(address.sun_path + 1, ticket.socket, sizeof ticket.socket);
    size_t address_size = sizeof address.sun_family + 1 + sizeof ticket.socket;
    if (SYS(connect, socket, &address, address_size) || !is_our_user(socket))
        return false;

    struct hello hello = {
        .fork_token = fork_token, .link_map = (u64)first_module(), .program = (u64)program_path};
    memcpy(hello.secret, ticket.secret, sizeof hello.secret);
    if (failed(SYS(sendto, socket, &hello, sizeof hello, MSG_NOSIGNAL)))
        return false;

    char byte;
    struct message reply = {0, 0, &(struct iovec){&byte, 1}, 1, files, sizeof *files, 0};
    return SYS(recvmsg, socket, &reply, 0) == 1 && files->size == sizeof *files;
}

static bool map_and_close(u64 address, u64 size, int protection, int flags, int file)
{
    long result = SYS(mmap, address, size, protection, MAP_SHARED | MAP_NORESERVE | flags, file, 0);
    SYS(close, file);
    SYS(madvise, address, size, MADV_DONTDUMP);
    return (u64)result == address;
}

bool join_session(u64 fork_token)
{
    struct descriptors files = {0};
    long socket = SYS(socket, AF_UNIX, SOCK_SEQPACKET, 0);
    bool welcome = !failed(socket) && greet(socket, fork_token, &files);
    SYS(close, socket);
    if (!welcome)
        return false;
    int flags = fork_token ? MAP_FIXED : MAP_FIXED_NOREPLACE; /* a child replaces its parent's */
    int data = PROT_READ | PROT_WRITE;
    bool mapped = map_and_close(ARENA, ARENA_SIZE, data, flags, files.arena);
    mapped &= map_and_close((u64)DOORBELL, sizeof *DOORBELL, data, flags, files.doorbell);
    u64 code_size = BACKLOG_OFFSET - HOT_CODE_OFFSET;
    return mapped && !SYS(mprotect, ARENA + HOT_CODE_OFFSET, code_size, PROT_READ | PROT_EXEC);
}
