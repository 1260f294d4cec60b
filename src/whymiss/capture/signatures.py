"""Guesses the parameters of an allocator that was declared by its name alone."""

import re

from whymiss.events.controls import IN_REGISTERS, Allocator
from whymiss.symbols.elf import Elf
from whymiss.symbols.module import Module

FREES = re.compile(r"free|release|dealloc|delete|destroy|dispose", re.IGNORECASE)
SIZES = re.compile(r"size|bytes|len|sz", re.IGNORECASE)


def complete(allocator: Allocator, elf: Elf, start: int) -> Allocator:
    """From its name and its debug info. Without that, it is taken to be like libc's."""
    name = allocator.function
    if allocator.size or allocator.block:
        return allocator
    verb = name.rpartition("::")[2].lower()
    pointers, numbers = _parameters(elf, start)
    untyped = [number for number, is_void in pointers.items() if is_void]
    block = (untyped or [*pointers] or [1])[-1]
    sizes = [number for number, parameter in numbers.items() if SIZES.search(parameter)]
    if "realloc" in verb:
        return Allocator(name, size=(sizes or [*numbers] or [2])[-1], block=block)
    if "calloc" in verb:
        count, size = [*numbers][:2] if len(numbers) > 1 else (1, 2)
        return Allocator(name, size=size, count=count)
    if FREES.search(verb):
        return Allocator(name, block=block)
    return Allocator(name, size=(sizes or [*numbers] or [1])[0])


def _parameters(elf: Elf, start: int) -> tuple[dict[int, bool], dict[int, str]]:
    """By number: whether each pointer is to void, and the name of each of the others."""
    pointers, numbers = {}, {}
    module = Module(elf.path, elf)
    with module.reading():
        if module.debug_info and (function := module.debug_info.function_at(start)):
            from whymiss.symbols.datatypes import Kind, type_of

            entries = list(function.entry.children("formal_parameter"))
            for number, entry in enumerate(entries[:IN_REGISTERS], 1):
                if (type := type_of(entry)) and type.kind == Kind.POINTER:
                    pointers[number] = not type.target
                else:
                    numbers[number] = entry.name
    return pointers, numbers
