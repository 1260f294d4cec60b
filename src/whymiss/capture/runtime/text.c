/* The little that the runtime needs of a C library. */
#include "runtime.h"

void *memcpy(void *to, const void *from, size_t size)
{
    void *end = to;
    __asm__ volatile("rep movsb" : "+D"(end), "+S"(from), "+c"(size) : : "memory");
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    void *end = to;
    __asm__ volatile("rep stosb" : "+D"(end), "+c"(size) : "a"(byte) : "memory");
    return to;
}

size_t text_length(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

/* The rest of the text, or null if it starts otherwise. */
const char *after_prefix(const char *text, const char *prefix)
{
    while (*prefix)
        if (*text++ != *prefix++)
            return 0;
    return text;
}

/* Both of these return the address of the terminator that they wrote. */
char *append(char *to, const char *text)
{
    while ((*to = *text++))
        to++;
    return to;
}

char *append_number(char *to, u64 number)
{
    if (number >= 10)
        to = append_number(to, number / 10);
    return append(to, (char[]){'0' + number % 10, 0});
}

char *descriptor_path(char path[DESCRIPTOR_PATH_SIZE], int file)
{
    append_number(append(path, "/proc/thread-self/fd/"), file);
    return path;
}
