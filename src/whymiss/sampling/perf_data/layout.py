"""The fixed parts of the format."""

import struct
from enum import IntEnum

MAGIC = b"PERFILE2"
PIPE_HEADER = struct.Struct("<8sQ")  # the magic and the header's size
# Then, in a file: the size of an attribute's entry; the attributes' and the data's offset and size;
# a section that is no longer used; a bit for each feature.
FILE_HEADER = struct.Struct("<8sQQQQQQ16x32s")
SECTION = struct.Struct("<QQ")  # offset and size


class Feature(IntEnum):
    BUILD_ID = 2
    OS_RELEASE = 4
    ARCH = 6
    CPU_COUNT = 7
    CPU_DESCRIPTION = 8
    COMMAND_LINE = 11
    EVENT_DESCRIPTIONS = 12
    NUMA_TOPOLOGY = 14
    PMU_MAPPINGS = 16
    DIRECTORY = 24
