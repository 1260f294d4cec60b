"""The address space of a program of sequences. The harness is compiled with these."""

CONSTANTS = 0x1000_0000  # a read-only page, and the base of fs
INDICES_32, INDICES_64 = CONSTANTS + 1024, CONSTANTS + 2048  # small numbers, for gathers
LOW = 0x2000_0000  # data that 32-bit, absolute and RIP-relative addresses reach
HIGH = 0x3_0000_0000 + LOW  # a 32-bit address made from a pointer into this lands in LOW
DATA_SIZE = 0x1_0000
STACK_SIZE = 0x4000  # a stack follows the data of each area
STACK_POINTER = HIGH + DATA_SIZE + 0x1000
HARNESS = 0x3000_0000
CODE = 0x3100_0000
PAGE, LINE = 4096, 64
NEEDS_VECTORS = 0x10  # beside an instruction's length, in the table that the harness gets
