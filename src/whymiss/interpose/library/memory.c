/* The library's own memory. */
#include "library.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *map(size_t size, long flags, long file)
{
    void *start = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, flags, file, 0l);
    return start == MAP_FAILED ? NULL : start;
}

void *map_private(size_t size) { return map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1); }

void unmap(void *start, size_t size)
{
    if (size)
        syscall(SYS_munmap, start, size);
}

/* The variable holds a path in /proc, which may lead elsewhere once whymiss has ended. */
void *map_shared(const char *variable, bool is_right(const void *start, size_t size))
{
    const char *path = getenv(variable);
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0)
        return NULL;
    struct stat status;
    void *start = NULL;
    if (!fstat(file, &status) && !status.st_nlink)
        start = map(status.st_size, MAP_SHARED | MAP_NORESERVE, file);
    close(file);
    if (!start || is_right(start, status.st_size))
        return start;
    unmap(start, status.st_size);
    return NULL;
}
