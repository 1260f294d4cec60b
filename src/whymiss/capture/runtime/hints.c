/* The calls of whymiss.h and whymiss.f90. Each is a poll of no descriptors, which does nothing, and
 * whose array is really a struct hint. */
#include "runtime.h"

bool is_hint(const struct system_call *call)
{
    const struct hint *hint = (void *)call->arguments[0];
    return hint && !call->arguments[1] && !(int)call->arguments[2] && is_readable(hint) &&
           is_readable(&hint->length) && hint->magic == HINT_SIGNATURE;
}

static void emit_text(struct thread *thread, const struct hint *hint)
{
    const char *text = (char *)hint->text;
    u64 length = 0, most = hint->length < MAX_LABEL ? hint->length : MAX_LABEL;
    while (text && length < most && is_readable(text + length) && text[length])
        length++;
    emit_bytes(thread, text, length);
}

long take_hint(struct thread *thread, const struct system_call *call)
{
    const struct hint *hint = (void *)call->arguments[0];
    switch (hint->verb) {
    case VERB_START:
    case VERB_STOP:
        set_stopped(thread, hint->verb == VERB_STOP);
        break;
    case VERB_PHASE:
        take_turn(thread);
        emit(thread, KIND_CONTROL, CONTROL_PHASE, 0);
        emit_text(thread, hint);
        break;
    case VERB_NAME:
        take_turn(thread);
        emit(thread, KIND_CONTROL, CONTROL_NAME, hint->address);
        emit_argument(thread, hint->size);
        emit_text(thread, hint);
        publish(thread);
        break;
    }
    return 0;
}
