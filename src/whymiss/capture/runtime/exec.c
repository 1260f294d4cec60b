/* Carries the runtime across exec, in two variables that the program never sees:
 *
 *     LD_PRELOAD=runtime[ replacements...][:the program's own]
 *     WHYMISS_SESSION=ticket
 *
 * They come last, and of two LD_PRELOAD entries the loader takes the later. */
#include <linux/auxvec.h>
#include <linux/fcntl.h>
#include <linux/limits.h>

#include "runtime.h"

#define PRELOAD "LD_PRELOAD="
#define SESSION SESSION_VARIABLE "="

static char preload_entry[sizeof PRELOAD + 16 * PATH_MAX];
static char session_entry[sizeof SESSION + sizeof ticket];

bool take_session_variables(char **environment)
{
    size_t count = 0;
    while (environment[count])
        count++;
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

static long add_session_variables(struct thread *thread, u64 *environment)
{
    const char **entry = thread->environment, *own_preload = 0;
    for (const char **original = (void *)*environment; original; original++) {
        if (!is_readable(original) || !is_readable(*original))
            return -EFAULT;
        if (!*original)
            break;
        if (entry == thread->environment + COUNT(thread->environment) - 3)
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
    entry[2] = 0;
    *environment = (u64)thread->environment;
    return 0;
}

long execute(struct thread *thread, struct system_call *call)
{
    bool is_relative = call->number == __NR_execveat;
    u64 directory = is_relative ? call->arguments[0] : (u64)AT_FDCWD, self = SYS(getpid);
    thread->channel->arguments[3] = (u64)thread->affinity;
    bool follows = ask(thread, REQUEST_EXECUTE, self, directory, call->arguments[is_relative])[0];
    long error = follows ? add_session_variables(thread, &call->arguments[is_relative + 2]) : 0;
    error = error ?: pass_through(thread, call);
    ask(thread, REQUEST_EXECUTE_FAILED, self, 0, 0);
    return error;
}
