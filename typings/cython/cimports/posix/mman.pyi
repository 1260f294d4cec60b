from cython import p_void

PROT_READ: int
PROT_WRITE: int
MAP_PRIVATE: int
MAP_ANONYMOUS: int
MAP_NORESERVE: int
MAP_FAILED: p_void
MADV_HUGEPAGE: int

def mmap(at: object, size: int, protection: int, flags: int, file: int, offset: int) -> p_void: ...
def mremap(memory: object, size: int, new_size: int, flags: int) -> p_void: ...
def munmap(memory: object, size: int) -> int: ...
def madvise(memory: object, size: int, advice: int) -> int: ...
