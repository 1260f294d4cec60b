/* Tells whymiss what to measure and what to call it. For C and C++.
 *
 * There is nothing to link. Without whymiss, each call is one system call that has no effect; with
 * WHYMISS_DISABLE defined, or anywhere but on x86-64 Linux, it is nothing at all. */
#ifndef WHYMISS_H
#define WHYMISS_H

#include <stddef.h>

/* poll() with no descriptors, which never looks at its array. whymiss does. */
static __inline__ void whymiss_hint_(int verb, const volatile void *address, size_t size,
                                     const char *text)
{
#if defined(__linux__) && defined(__x86_64__) && defined(__LP64__) && !defined(WHYMISS_DISABLE)
    struct {
        long magic, verb;
        const volatile void *address;
        size_t size;
        const char *text;
        long length;
    } hint;
    long number = 7;
    hint.magic = 0x317373696d796877L; /* "whymiss1" */
    hint.verb = verb;
    hint.address = address;
    hint.size = size;
    hint.text = text;
    hint.length = -1;
    __asm__ __volatile__("syscall"
                         : "+a"(number)
                         : "D"(&hint), "S"(0L), "d"(0L)
                         : "rcx", "r11", "memory");
#else
    (void)verb, (void)address, (void)size, (void)text;
#endif
}

/* These two hold for all threads of the process, and do not nest. */
static __inline__ void whymiss_start(void) { whymiss_hint_(1, NULL, 0, NULL); }
static __inline__ void whymiss_stop(void) { whymiss_hint_(2, NULL, 0, NULL); }

/* Begins a phase, which lasts until the next. An empty label goes back to having none. */
static __inline__ void whymiss_phase(const char *label) { whymiss_hint_(3, NULL, 0, label); }

/* Charges these bytes to the name, until they are freed or named again. */
static __inline__ void whymiss_name(const volatile void *address, size_t size, const char *name)
{
    whymiss_hint_(4, address, size, name);
}

#endif
