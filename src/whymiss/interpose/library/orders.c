/* Finds out which policy is meant for which memory. If whymiss has gone, none is. */
#include "library.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define VERDICT_BITS 16
#define PROBES 8
#define POLICY_MASK 0xFFFul

struct orders *orders;

/* A stack's hash, with its policy's number in the low bits. One word, so threads need no lock. */
static volatile u64 verdicts[(1 << VERDICT_BITS) + PROBES];

static bool are_orders(const void *start, size_t size)
{
    return ((const struct orders *)start)->size == size;
}

bool open_orders(void)
{
    orders = map_shared(ORDERS_VARIABLE, are_orders);
    if (orders && !open_blocks())
        orders = NULL;
    if (orders)
        __atomic_fetch_add(&orders->programs, 1, __ATOMIC_RELAXED);
    return orders;
}

struct question {
    int socket;
    const struct calls *calls; /* NULL asks about static variables */
};

static void mention(int socket, const struct dl_phdr_info *module, u64 address, size_t depth)
{
    u64 head[] = {module->dlpi_addr, address, depth}; /* of a struct mention */
    struct iovec parts[] = {
        {head, sizeof head},
        {(char *)module->dlpi_name, strnlen(module->dlpi_name, MAX_PATH)},
    };
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

static bool holds(const struct dl_phdr_info *module, u64 address)
{
    for (int index = 0; index < module->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[index];
        if (segment->p_type == PT_LOAD
            && address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

static int mention_module(struct dl_phdr_info *module, size_t size, void *argument)
{
    const struct question *question = argument;
    const struct calls *calls = question->calls;
    if (!calls)
        mention(question->socket, module, 0, 0);
    for (size_t depth = 0; calls && depth < calls->count; depth++)
        if (holds(module, calls->addresses[depth]))
            mention(question->socket, module, calls->addresses[depth], depth);
    return 0;
}

/* Anew for each question, since programs close descriptors that they do not know. */
static int connect_to_whymiss(void)
{
    struct sockaddr_un address = {AF_UNIX};
    size_t length = strnlen(orders->socket, sizeof orders->socket);
    memcpy(address.sun_path + 1, orders->socket, length);
    length += offsetof(struct sockaddr_un, sun_path) + 1;
    struct ucred peer;
    socklen_t size = sizeof peer;
    int end = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (end < 0)
        return -1;
    /* Anyone may take the name once whymiss has ended. */
    if (!TEMP_FAILURE_RETRY(connect(end, (struct sockaddr *)&address, length))
        && !getsockopt(end, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == orders->uid)
        return end;
    close(end);
    return -1;
}

/* Gives the number of a stack's policy, or places each static variable that has one. */
static u64 ask(const struct calls *calls)
{
    int error = errno, cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation); /* malloc is no place for it */
    struct question question = {connect_to_whymiss(), calls};
    struct answer answer = {};
    if (question.socket < 0) {
        __atomic_fetch_add(&orders->unanswered, 1, __ATOMIC_RELAXED);
    } else {
        dl_iterate_phdr(mention_module, &question);
        shutdown(question.socket, SHUT_WR);
        while (TEMP_FAILURE_RETRY(recv(question.socket, &answer, sizeof answer, 0)) > 0 && !calls)
            place_static(&policies()[answer.policy - 1], &answer);
        close(question.socket);
    }
    pthread_setcancelstate(cancellation, NULL);
    errno = error;
    return answer.policy;
}

void place_statics(void)
{
    if (orders->has_statics)
        ask(NULL);
}

struct policy *policy_for(size_t size, const u64 *base)
{
    if (size < orders->min_size)
        return NULL;
    struct calls calls;
    u64 stack = hashed_stack(base, size, &calls) & ~POLICY_MASK;
    volatile u64 *first = &verdicts[stack >> (64 - VERDICT_BITS)], *place = first;
    u64 verdict;
    while ((verdict = *place) && (verdict & ~POLICY_MASK) != stack && place < first + PROBES - 1)
        place++;
    if ((verdict & ~POLICY_MASK) != stack)
        *place = verdict = stack | ask(&calls);
    struct policy *policy = verdict & POLICY_MASK ? &policies()[(verdict & POLICY_MASK) - 1] : NULL;
    return policy && size >= policy->min_size ? policy : NULL;
}
