/* To the kernel, a process that loader.c started runs the runtime's file. This tells it otherwise. */
#include <linux/fcntl.h>
#include <linux/limits.h>

#include "runtime.h"

char program_path[PATH_MAX];

void remember_program(int file)
{
    char link[DESCRIPTOR_PATH_SIZE];
    SYS(readlink, descriptor_path(link, file), program_path, sizeof program_path - 1);
}

static bool is_own_link(const char *path)
{
    if (!*program_path || !path || !is_readable(path) || !(path = after_prefix(path, "/proc/")))
        return false;
    char pid[24];
    append_number(pid, SYS(getpid));
    path = after_prefix(path, "self") ?: after_prefix(path, "thread-self") ?: after_prefix(path, pid);
    return path && (path = after_prefix(path, "/exe")) && !*path;
}

u64 true_path(u64 path) { return is_own_link((char *)path) ? (u64)program_path : path; }

/* The path is at this place among the call's arguments. */
long read_link(struct thread *thread, const struct system_call *call, int place)
{
    const u64 *arguments = call->arguments + place;
    long result = pass_through(thread, call);
    if (failed(result) || !is_own_link((char *)arguments[0]))
        return result;
    u64 length = text_length(program_path), room = (int)arguments[2];
    memset((void *)arguments[1], 0, result); /* callers may count on a cleared buffer */
    memcpy((void *)arguments[1], program_path, length = length < room ? length : room);
    return length;
}
