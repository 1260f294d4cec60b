/* Carries the runtime across exec, in two variables that the program never sees:
 *
 *     LD_PRELOAD=runtime[ replacements...][:the program's own]
 *     WHYMISS_SESSION=ticket
 *
 * They come last, and of two LD_PRELOAD entries the loader takes the later. Where loader.c is to
 * start the program, a third follows:
 *
 *     WHYMISS_PROGRAM=descriptor name */
#include <linux/auxvec.h>
#include <linux/fcntl.h>
#include <linux/limits.h>

#include "runtime.h"

#define PRELOAD "LD_PRELOAD="
#define SESSION SESSION_VARIABLE "="
#define PROGRAM PROGRAM_VARIABLE "="

static char preload_entry[sizeof PRELOAD + 16 * PATH_MAX];
static char session_entry[sizeof SESSION + sizeof ticket];

static size_t count_of(char **environment)
{
    size_t count = 0;
    while (environment[count])
        count++;
    return count;
}

/* Returns the descriptor, or -1. */
int take_program_variable(char **environment, char *name, size_t size)
{
    size_t count = count_of(environment);
    const char *text = count > 2 ? after_prefix(environment[count - 1], PROGRAM) : 0;
    if (!text || text_length(text) >= size)
        return -1;
    int file = 0;
    for (; *text > ' '; text++)
        file = 10 * file + *text - '0';
    append(name, text + !!*text);
    memset(environment[count - 1], 0, text_length(environment[count - 1]));
    environment[count - 1] = 0;
    return file;
}

bool take_session_variables(char **environment)
{
    size_t count = count_of(environment);
    if (count < 2)
        return false;
    char **ours = environment + count - 2, *preload = ours[0], *session = ours[1];
    if (!after_prefix(preload, PRELOAD) || !after_prefix(session, SESSION) ||
        text_length(session) != sizeof session_entry - 1)
        return false;

    for (size_t i = 0; preload[i] && preload[i] != ':' && i < sizeof preload_entry - 1; i++)
        preload_entry[i] = preload[i];
    append(session_entry, session);
    memcpy(&ticket, after_prefix(session, SESSION), sizeof ticket);
    memset(preload, 0, text_length(preload));
    memset(session, 0, text_length(session));
    /* Some programs find the auxiliary vector by walking past the environment's end. */
    ours[0] = 0;
    ours[1] = (char *)AT_IGNORE;
    return true;
}

static long add_variables(struct thread *thread, u64 *environment, const char *program_entry)
{
    const char **entry = thread->environment, *own_preload = 0;
    for (const char **original = (void *)*environment; original; original++) {
        if (!is_readable(original) || !is_readable(*original))
            return -EFAULT;
        if (!*original)
            break;
        if (entry == thread->environment + COUNT(thread->environment) - 4)
            return -E2BIG;
        *entry++ = *original;
        own_preload = after_prefix(*original, PRELOAD) ?: own_preload;
    }
    char *end = append(thread->text, preload_entry);
    if (own_preload) {
        if (end + text_length(own_preload) + 2 > thread->text + sizeof thread->text)
            return -E2BIG;
        append(append(end, ":"), own_preload);
    }
    entry[0] = thread->text;
    entry[1] = session_entry;
    entry[2] = program_entry;
    entry[3] = 0;
    *environment = (u64)thread->environment;
    return 0;
}

/* Returns a descriptor of the file that exec would open, or an error. */
static long open_program(int directory, const char *path)
{
    char link[DESCRIPTOR_PATH_SIZE];
    return SYS(openat, directory, *path ? path : descriptor_path(link, directory), O_RDONLY);
}

/* The name is the one that the kernel would give the program. */
static void spell_program(char *entry, int file, int directory, const char *path)
{
    char *end = append(append_number(append(entry, PROGRAM), file), " ");
    if (directory != AT_FDCWD && *path != '/')
        end = append(append_number(append(end, "/dev/fd/"), directory), *path ? "/" : "");
    append(end, path);
}

/* The runtime's file, unless whymiss has named a process and a descriptor that hold a copy. */
static void spell_loader(char *path, const u64 copy[2])
{
    if (copy[0]) {
        append_number(append(append_number(append(path, "/proc/"), copy[0]), "/fd/"), copy[1]);
        return;
    }
    for (const char *own = after_prefix(preload_entry, PRELOAD); *own && *own != ' ';)
        *path++ = *own++;
    *path = 0;
}

/* If it returns, as after chroot, the program runs natively or the kernel says why it cannot. */
static void try_loader(struct thread *thread, int directory, const char *path, u64 *lists,
                       const u64 copy[2])
{
    char entry[sizeof PROGRAM + PATH_MAX + 40], loader[PATH_MAX];
    long file = open_program(directory, (char *)true_path((u64)path));
    if (failed(file))
        return;
    spell_program(entry, file, directory, path);
    spell_loader(loader, copy);
    struct system_call call = {__NR_execve, {(u64)loader, lists[0], lists[1]}};
    if (!add_variables(thread, &call.arguments[2], entry))
        pass_through(thread, &call);
    SYS(close, file);
}

long execute(struct thread *thread, struct system_call *call)
{
    bool is_relative = call->number == __NR_execveat;
    u64 directory = is_relative ? call->arguments[0] : (u64)AT_FDCWD, self = SYS(getpid);
    u64 *path = &call->arguments[is_relative], *lists = path + 1; /* arguments and environment */
    const char *given = (char *)*path; /* it names the process, which BusyBox goes by */
    *path = true_path(*path);
    thread->channel->arguments[3] = (u64)thread->affinity;
    const u64 *answer = ask(thread, REQUEST_EXECUTE, self, directory, *path);
    enum start start = answer[0];
    if (start == START_LOADING && !(is_relative && (int)call->arguments[4] & ~AT_EMPTY_PATH))
        try_loader(thread, directory, given, lists, answer + 1);
    long error = start == START_PRELOADED ? add_variables(thread, &lists[1], 0) : 0;
    error = error ?: pass_through(thread, call);
    ask(thread, REQUEST_EXECUTE_FAILED, self, 0, 0);
    return error;
}
