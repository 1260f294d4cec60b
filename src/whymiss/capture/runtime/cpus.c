/* Shows the program the simulated machine's CPUs. Thread pools and malloc's arenas depend on it. */
#include <linux/fcntl.h>

#include "runtime.h"

static u64 mask_size(void) { return HEADER->cpus ? (HEADER->cpus + 63) / 64 * 8 : MAX_CPUS / 8; }

/* Clears the CPUs that do not exist, and says whether any is left. */
static bool trim(u64 mask[MAX_CPUS / 64])
{
    u64 cpus = HEADER->cpus ?: MAX_CPUS, any = 0;
    for (u64 word = 0; word < MAX_CPUS / 64; word++) {
        if (cpus < 64 * (word + 1))
            mask[word] &= cpus > 64 * word ? (1ul << cpus % 64) - 1 : 0;
        any |= mask[word];
    }
    return any;
}

/* The host finds a wrong process or pointer. Its own mask may be too large for the program's. */
long get_affinity(struct thread *thread, const struct system_call *call)
{
    long result = perform(call);
    if (!HEADER->cpus || result == -ESRCH || result == -EFAULT)
        return result;
    if (!failed(result))
        memset((void *)call->arguments[2], 0, result);
    if ((uint32_t)call->arguments[1] < mask_size())
        return -EINVAL;
    struct thread *target = (int)call->arguments[0] ? thread_with_id(call->arguments[0]) : thread;
    u64 mask[MAX_CPUS / 64];
    if (!target || !trim(memcpy(mask, target->affinity, sizeof mask)))
        trim(memset(mask, -1, sizeof mask));
    memcpy((void *)call->arguments[2], mask, mask_size());
    return mask_size();
}

static void report_affinity(struct thread *thread, const struct thread *target)
{
    if (target->borrows_channel) /* a vfork child is simulated as its parent */
        return;
    emit(thread, KIND_CONTROL, CONTROL_AFFINITY, ring_number(target));
    emit_bytes(thread, target->affinity, mask_size());
}

/* From the thread that called exec. */
void inherit_affinity(struct thread *thread)
{
    if (trim(memcpy(thread->affinity, HEADER->affinity, sizeof thread->affinity)))
        report_affinity(thread, thread);
}

/* The CPUs that it names need not exist here. */
long set_affinity(struct thread *thread, const struct system_call *call)
{
    u64 mask[MAX_CPUS / 64] = {0}, size = (uint32_t)call->arguments[1];
    long result = HEADER->cpus ? 0 : perform(call);
    if (failed(result))
        return result;
    if (!call->arguments[2] || !is_readable((void *)call->arguments[2]))
        return -EFAULT;
    if (!trim(memcpy(mask, (void *)call->arguments[2], size < sizeof mask ? size : sizeof mask)))
        return -EINVAL;
    if (SYS(sched_getscheduler, call->arguments[0]) == -ESRCH || (int)call->arguments[0] < 0)
        return -ESRCH;
    take_turn(thread);
    struct thread *target = (int)call->arguments[0] ? thread_with_id(call->arguments[0]) : thread;
    if (target) {
        memcpy(target->affinity, mask, sizeof mask);
        target->known_cpu = 0;
        report_affinity(thread, target);
    }
    return 0;
}

static void get_cpu_returns(struct thread *thread)
{
    if (!thread->known_cpu) {
        take_turn(thread);
        thread->known_cpu = 1 + ask(thread, REQUEST_CPU, 0, 0, 0)[0];
    }
    thread->context.registers[RAX] = thread->known_cpu - 1;
}

/* Of sched_getcpu. With the host's answers, all threads would share a few per-CPU structures. */
void get_cpu_entered(struct thread *thread)
{
    enclosing_watch(thread);
    if (HEADER->cpus)
        watch_return(thread, get_cpu_returns);
}

static bool describes_machine(const char *path)
{
    return after_prefix(path, "/sys/devices/system/") || after_prefix(path, "/sys/fs/cgroup/") ||
           after_prefix(path, "/proc/cpuinfo") || after_prefix(path, "/proc/self/status");
}

static bool follows_link(const struct system_call *call)
{
    switch (call->number) {
    case __NR_open:
        return !(call->arguments[1] & O_NOFOLLOW);
    case __NR_openat:
        return !(call->arguments[2] & O_NOFOLLOW);
    case __NR_statx:
        return !(call->arguments[2] & AT_SYMLINK_NOFOLLOW);
    case __NR_newfstatat:
        return !(call->arguments[3] & AT_SYMLINK_NOFOLLOW);
    }
    return true;
}

/* For the calls that take a path, at this place among their arguments. */
long look_up_path(struct thread *thread, const struct system_call *call, int place)
{
    const char *path = (char *)call->arguments[place];
    struct system_call redirected = *call;
    if (follows_link(call))
        redirected.arguments[place] = true_path((u64)path);
    bool opens = call->number == __NR_open || call->number == __NR_openat;
    bool writes = opens && call->arguments[place + 1] & O_ACCMODE;
    if (!HEADER->cpus || writes || !path || !is_readable(path) || !describes_machine(path) ||
        text_length(path) > PAGE_SIZE)
        return pass_through(thread, &redirected);
    const u64 *answer = ask(thread, REQUEST_OPEN, (u64)path, 0, 0);
    char *end = append_number(append(thread->text, "/proc/"), answer[0]);
    end = append_number(append(end, "/fd/"), answer[1]);
    if (!answer[0] || failed(SYS(access, thread->text, 0))) /* as from another namespace */
        return pass_through(thread, call);
    append(append_number(append(end, "/"), answer[2]), path);
    redirected.arguments[place] = (u64)thread->text;
    return perform(&redirected);
}
