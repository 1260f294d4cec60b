/* A script may start a program on musl, whose loader gives up at any symbol that it lacks. So what
 * libgcc and libc_nonshared.a want of glibc is looked up at first use, and there never. */
#include "library.h"

extern const char *gnu_get_libc_version(void) __attribute__((weak));

bool is_on_glibc(void) { return gnu_get_libc_version; }

INTERNAL int find_object(void *address, void *result) __asm__("_dl_find_object");

int find_object(void *address, void *result)
{
    return LOOKED_UP(find_object, dlsym(RTLD_NEXT, "_dl_find_object"))(address, result);
}

INTERNAL int __register_atfork(void before(void), void parent(void), void child(void), void *library)
{
    return HIDDEN(__register_atfork)(before, parent, child, library);
}
