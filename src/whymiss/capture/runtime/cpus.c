/* Shows the program the simulated machine's CPUs. Thread pools and malloc's arenas depend on it. */
#include <linux/fcntl.h>
#include <linux/memfd.h>

#include "runtime.h"

long get_affinity(const struct system_call *call)
{
    u64 cpus = HEADER->cpus, size = (cpus + 63) / 64 * sizeof(u64);
    if (!cpus)
        return perform(call);
    if ((uint32_t)call->arguments[1] < size)
        return -EINVAL;
    u64 *words = memset((void *)call->arguments[2], 0, size);
    for (u64 cpu = 0; cpu < cpus; cpu++)
        words[cpu / 64] |= 1ul << cpu % 64;
    return size;
}

/* The files behind sysconf. */
static bool lists_cpus(const char *path)
{
    static const char names[][9] = {"online", "possible", "present"};
    const char *name = after_prefix(path, "/sys/devices/system/cpu/"), *rest;
    for (size_t i = 0; name && i < COUNT(names); i++)
        if ((rest = after_prefix(name, names[i])) && !*rest)
            return true;
    return false;
}

long open_file(struct thread *thread, const struct system_call *call)
{
    const u64 *arguments = call->arguments + (call->number == __NR_openat);
    long file = pass_through(thread, call); /* first, since the kernel checks the path's address */
    if (failed(file) || !HEADER->cpus || !lists_cpus((char *)arguments[0]))
        return file;
    char list[32];
    char *end = append(append_number(append(list, HEADER->cpus > 1 ? "0-" : ""), HEADER->cpus - 1), "\n");
    SYS(close, file);
    file = SYS(memfd_create, "cpus", arguments[1] & O_CLOEXEC ? MFD_CLOEXEC : 0);
    SYS(pwrite64, file, list, end - list, 0);
    return file;
}
