/* Reports changes to the address space, and has translations of changed code forgotten. */
#include <linux/limits.h>
#include <linux/mman.h>
#include <linux/shm.h>

#include "runtime.h"

static void forget_code(struct thread *thread, u64 start, u64 size)
{
    const u64 *range = HEADER->code_ranges;
    size = (size + PAGE_SIZE - 1) & -PAGE_SIZE;
    for (uint32_t count = LOAD(HEADER->code_range_count); count; count--, range += 2)
        if (start < range[1] && range[0] < start + size) {
            ask(thread, REQUEST_FORGET, start, size, 0);
            return;
        }
}

/* By the time that whymiss reads the record, the descriptor may be closed. */
static void emit_path(struct thread *thread, int file)
{
    char link[DESCRIPTOR_PATH_SIZE];
    long length = 0;
    if (file >= 0) {
        length = SYS(readlink, descriptor_path(link, file), thread->text, PATH_MAX);
        length = failed(length) ? 0 : length;
    }
    emit_bytes(thread, thread->text, length);
}

static void emit_map(struct thread *thread, u64 address, const u64 arguments[6])
{
    bool in_allocator = is_in_allocator(thread);
    if (thread->is_bare && !in_allocator && arguments[3] & MAP_ANONYMOUS) { /* named by its calls */
        unwind(thread, MAX_FRAMES);
        emit_frames(thread);
    }
    emit(thread, KIND_CONTROL, in_allocator ? CONTROL_MAP_HEAP : CONTROL_MAP, address);
    emit_argument(thread, arguments[1]);
    if (!in_allocator) {
        emit_argument(thread, arguments[2]);
        emit_argument(thread, arguments[5]);
        emit_path(thread, arguments[3] & MAP_ANONYMOUS ? -1 : (int)arguments[4]);
    }
}

long change_mappings(struct thread *thread, const struct system_call *call)
{
    const u64 *arguments = call->arguments;
    u64 start = arguments[0], size = arguments[1];
    take_turn(thread); /* or another thread might be given a range before it is seen to be free */
    long result = perform(call);
    if (failed(result))
        return result;
    switch (call->number) {
    case __NR_mmap:
        forget_code(thread, result, size);
        emit_map(thread, result, arguments);
        break;
    case __NR_shmat: {
        struct shmid64_ds segment = {0};
        SYS(shmctl, arguments[0], IPC_STAT, &segment);
        emit_map(thread, result, (u64[6]){0, segment.shm_segsz, PROT_READ, MAP_ANONYMOUS});
        break;
    }
    case __NR_munmap:
        forget_code(thread, start, size);
        emit(thread, KIND_CONTROL, CONTROL_UNMAP, start);
        emit_argument(thread, size);
        break;
    case __NR_mremap:
        forget_code(thread, start, size);
        forget_code(thread, result, arguments[2]);
        emit(thread, KIND_CONTROL, CONTROL_REMAP, start);
        emit_argument(thread, size);
        emit_argument(thread, result);
        emit_argument(thread, arguments[2]);
        break;
    case __NR_mprotect:
    case __NR_pkey_mprotect:
        forget_code(thread, start, size);
        break;
    case __NR_brk:
        emit(thread, KIND_CONTROL, CONTROL_BREAK, result);
        break;
    }
    publish(thread);
    return result;
}
