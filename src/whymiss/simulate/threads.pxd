# What two host threads need to work on one simulation.

from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from whymiss.simulate.native cimport i64, u8, u64


cdef extern from *:
    """
    #define load_acquire(word) __atomic_load_n(word, __ATOMIC_ACQUIRE)
    #define store_release(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)
    #ifdef __x86_64__
    #define relax() __builtin_ia32_pause()
    /* Ordinary stores would first fetch each line from the other core, which is ten times slower. */
    static inline void copy_over(void *to, const void *from, size_t size) {
        __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
    }
    #else
    #define relax() ((void)0)
    #define copy_over __builtin_memcpy
    #endif
    """
    u64 load_acquire(u64* word) nogil
    void store_release(u64* word, u64 value) nogil
    void relax() nogil
    void copy_over(void* to, const void* source, u64 size) nogil

cdef extern from "<pthread.h>" nogil:
    ctypedef struct Mutex "pthread_mutex_t":
        pass
    int pthread_mutex_init(Mutex* mutex, void* attributes)
    int pthread_mutex_lock(Mutex* mutex)
    int pthread_mutex_unlock(Mutex* mutex)


cdef struct Gap:  # keeps what one thread writes out of the host cache lines that the other uses
    u8 bytes[128]


cdef inline i64 nanoseconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return now.tv_sec * 1_000_000_000 + now.tv_nsec
