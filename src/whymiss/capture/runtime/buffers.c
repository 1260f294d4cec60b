/* Reports the buffers that a system call has read or filled. */
#include <linux/uio.h>

#include "runtime.h"

#define LINE 64
#define MOST_LINES (1ul << 23) /* that fit in one record */

struct message { /* msghdr, which the kernel's headers keep to themselves */
    void *name;
    int name_length;
    struct iovec *vector;
    u64 count;
};

static void report(struct thread *thread, enum detail detail, u64 start, u64 size)
{
    u64 line = start / LINE, end = size ? (start + size + LINE - 1) / LINE : line;
    for (; line < end; line += MOST_LINES)
        emit_detail(thread, detail, end - line < MOST_LINES ? end - line : MOST_LINES, line * LINE);
}

/* The kernel takes at most 1,024 buffers, whose records a chunk has room for. */
static void report_each(struct thread *thread, enum detail detail, const struct iovec *vector,
                        u64 count, u64 size)
{
    for (u64 i = 0; size && i < count && i < UIO_MAXIOV; i++) {
        u64 part = size < vector[i].iov_len ? size : vector[i].iov_len;
        report(thread, detail, (u64)vector[i].iov_base, part);
        size -= part;
    }
}

/* With MSG_TRUNC, a call that receives may return more than it had room for. */
void report_buffers(struct thread *thread, long result)
{
    const u64 *r = thread->context.registers;
    const struct message *message = (void *)r[RSI];
    enum detail detail = DETAIL_BUFFER_READ;
    if (result <= 0 || !is_wanted(thread))
        return;
    switch (r[RAX]) {
    case __NR_read:
    case __NR_pread64:
    case __NR_recvfrom:
    case __NR_getdents64:
        detail = DETAIL_BUFFER_FILLED; /* fall through */
    case __NR_write:
    case __NR_pwrite64:
    case __NR_sendto:
        return report(thread, detail, r[RSI], (u64)result < r[RDX] ? (u64)result : r[RDX]);
    case __NR_readv:
    case __NR_preadv:
    case __NR_preadv2:
        detail = DETAIL_BUFFER_FILLED; /* fall through */
    case __NR_writev:
    case __NR_pwritev:
    case __NR_pwritev2:
        return report_each(thread, detail, (void *)r[RSI], r[RDX], result);
    case __NR_recvmsg:
        detail = DETAIL_BUFFER_FILLED; /* fall through */
    case __NR_sendmsg:
        return report_each(thread, detail, message->vector, message->count, result);
    case __NR_getrandom:
        return report(thread, DETAIL_BUFFER_FILLED, r[RDI], result);
    }
}
