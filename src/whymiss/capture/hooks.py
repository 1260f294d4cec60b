"""The functions whose entries the runtime is told of."""

import re
from functools import cache
from typing import NamedTuple

from whymiss.capture.allocators import allocators_in
from whymiss.capture.layout import ROLE_BITS, Reason, Role
from whymiss.events.controls import Allocator
from whymiss.events.records import Sync
from whymiss.symbols.elf import Elf, SymbolKind
from whymiss.symbols.libraries import library_name
from whymiss.symbols.linked_libraries import linked_libraries

# A pattern of names, and which parameter is the object, counted from 1.
SYNCHRONISERS = (
    (r"(pthread_mutex|mtx)_(try|timed|clock)?lock", Sync.MUTEX, 1),
    (r"pthread_rwlock_(try|timed|clock)?(rd|wr)lock", Sync.RWLOCK, 1),
    (r"pthread_spin_(try)?lock", Sync.SPINLOCK, 1),
    (r"pthread_(mutex|rwlock|spin)_unlock", Sync.RELEASE, 1),
    (r"(pthread_cond|cnd)_(timed|clock)?wait", Sync.CONDITION, 1),
    (r"pthread_cond_(signal|broadcast)|sem_post", Sync.SIGNAL, 0),
    (r"sem_(timed|clock)?wait", Sync.SEMAPHORE, 1),
    (r"(pthread|thrd)_join", Sync.JOIN, 0),
    (r"pthread_barrier_wait", Sync.BARRIER, 1),
    (r"omp_set_(nest_)?lock_?", Sync.OPENMP_LOCK, 1),
    (r"omp_test_(nest_)?lock_?", Sync.OPENMP_TEST, 1),
    (r"omp_unset_(nest_)?lock_?", Sync.RELEASE, 1),
    (r"GOMP_parallel(?!\w*_(start|end)$)\w*", Sync.REGION, 1),  # the outlined function
    (r"__kmpc_fork_call", Sync.REGION, 3),
    (r"GOMP_(barrier|loop_end|sections_end)(_cancel)?|__kmpc_(cancel_)?barrier", Sync.BARRIER, 0),
    (r"GOMP_task(wait|group_end)|__kmpc_(omp_taskwait|end_taskgroup)", Sync.TASKWAIT, 0),
    (r"GOMP_(critical|atomic)_start", Sync.CRITICAL, 0),
    (r"GOMP_(critical|atomic)_end", Sync.RELEASE, 0),
    (r"GOMP_ordered_start|__kmpc_ordered", Sync.ORDERED, 0),
    (r"GOMP_critical_name_start", Sync.CRITICAL, 1),
    (r"GOMP_critical_name_end", Sync.RELEASE, 1),
    (r"__kmpc_critical(_with_hint)?", Sync.CRITICAL, 3),
    (r"__kmpc_end_critical", Sync.RELEASE, 3),
)
SYNCHRONISER_PREFIXES = "pthread_", "mtx_", "cnd_", "thrd_", "sem_", "omp_", "GOMP_", "__kmpc_"

# Wheels rename the libraries that they bundle, as in libgomp-a34b3233.so.1.
OPENMP_RUNTIME = re.compile(r"lib(gomp|omp|iomp5)[-.]")
C_LIBRARY = re.compile(r"lib(c|pthread)[-.]|ld-(linux|musl|\d)")


class Hook(NamedTuple):
    reason: Reason
    argument: int


def allocator_hook(allocator: Allocator, is_pool: bool) -> Hook:
    parameters = {
        Role.SIZE: allocator.size,
        Role.COUNT: allocator.count,
        Role.BLOCK: allocator.block,
        Role.OUT: allocator.out,
        Role.IS_POOL: int(is_pool),
    }
    signature = sum(parameter << role * ROLE_BITS for role, parameter in parameters.items())
    return Hook(Reason.ALLOCATOR_ENTRY, signature)


def is_openmp_runtime(path: str) -> bool:
    return bool(OPENMP_RUNTIME.match(library_name(path)))


@cache
def is_threading_library(path: str) -> bool:
    return is_openmp_runtime(path) or bool(C_LIBRARY.match(library_name(path)))


def hooks_in(elf: Elf) -> dict[int, Hook]:
    """By the function's address in the file."""
    hooks = {
        address: allocator_hook(allocator, is_pool=False)
        for address, allocator in allocators_in(elf).items()
    }
    if is_threading_library(elf.path) or any(map(is_threading_library, linked_libraries(elf))):
        if (address := elf.lookup("sched_getcpu")) is not None:
            hooks[address] = Hook(Reason.GET_CPU_ENTRY, 0)
        # Not by lookup, since a name may have a function for each of its versions.
        names = re.compile("|".join(f"(?P<_{n}>{row[0]})" for n, row in enumerate(SYNCHRONISERS)))
        for name, address, _ in elf.symbols(SymbolKind.FUNCTION):
            if name.startswith(SYNCHRONISER_PREFIXES) and (match := names.fullmatch(name)):
                _, sync, parameter = SYNCHRONISERS[int(str(match.lastgroup)[1:])]
                hooks[address] = Hook(Reason.SYNC_ENTRY, sync + 256 * parameter)
    return hooks
