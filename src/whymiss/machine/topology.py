"""Reads the XML that hwloc's lstopo writes, versions 1 to 3, as in its hwloc.dtd and hwloc2.dtd.

A set of CPUs is an integer with one bit for each. Errors are ValueErrors with a cause and a remedy.
"""

import re
from collections.abc import Iterator
from itertools import count
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

MAX_ELEMENTS = 500_000
EXPORT = "write it again with `lstopo --of xml`"
_MAX_BITMAP_WORDS = 1024
_MEANS_LATENCY = 4  # in hwloc_distances_kind_e
_WORD = re.compile(r"(?:0x)?([0-9a-f]{0,8})", re.IGNORECASE)
_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]{0,20})?")


class Topology:
    def __init__(self, data: bytes) -> None:
        self._document = document = _parse(data)
        root = document.find("object")
        if document.tag != "topology" or root is None:
            raise ValueError(f"it is XML but no hwloc topology; {EXPORT}")
        version = document.get("version", "1")
        if version.partition(".")[0] not in ("1", "2", "3"):
            raise ValueError(f"its version is {version!r:.20}; export it as hwloc XML 1, 2 or 3")
        self.root = root

    def objects(self, *types: str) -> list[Element]:
        return [each for each in self.root.iter("object") if each.get("type") in types]

    def data_caches(self) -> list[Element]:
        caches = self.objects("Cache", *(f"L{level}Cache" for level in range(1, 6)))
        return [cache for cache in caches if cache.get("cache_type") != "2"]

    def cpu_kinds(self) -> list[Element]:
        return self._document.findall("cpukind")

    def info(self, name: str) -> str:
        """The first value, wherever it is: its place differs between versions."""
        infos = (each for each in self._document.iter("info") if each.get("name") == name)
        return " ".join(next((each.get("value", "") for each in infos), "").split())

    def memory_attribute(self, name: str) -> Iterator[tuple[str, int, int]]:
        """Each value with its node's gp_index and the CPUs that it holds for."""
        for each in self._document.iterfind(f"memattr[@name='{name}']/memattr_value"):
            if each.get("target_obj_type") == "NUMANode" and (value := integer(each, "value")) > 0:
                yield each.get("target_obj_gp_index", ""), bitmap(each, "initiator_cpuset"), value

    def distances(self) -> dict[Element, dict[Element, float]]:
        """Relative latencies from node to node; empty if the file has none."""
        nodes = self.objects("NUMANode")
        for matrix in self._document.iterfind("distances2[@type='NUMANode']"):
            if matrix.get("name") == "NUMALatency" or integer(matrix, "kind") & _MEANS_LATENCY:
                key = "os_index" if matrix.get("indexing") == "os" else "gp_index"
                by_index = {node.get(key): node for node in nodes}
                order = [by_index.get(index) for index in _words(matrix, "indexes")]
                return _square(order, _words(matrix, "u64values"))
        # Version 1 names the objects of a matrix by their depth, and lists them in file order.
        for matrix in self.root.iterfind("distances"):
            level, depth = [self.root], integer(matrix, "relative_depth")
            while level and depth > 0:
                level, depth = [c for each in level for c in each.iterfind("object")], depth - 1
            if integer(matrix, "nbobjs") == len(nodes) and not set(level).isdisjoint(nodes):
                return _square([*nodes], [each.get("value", "") for each in matrix.iter("latency")])
        return {}


def integer(element: Element, attribute: str) -> int:
    """Zero if it is absent, as in the DTD."""
    return int(_number(element.get(attribute, "0"), attribute))


def bitmap(element: Element, attribute: str = "cpuset") -> int:
    """Reads "0x000000ff,,0x1": words of 32 bits, the highest first, and empty if zero."""
    text = element.get(attribute, "").strip()
    bits = 0
    for index, word in enumerate(text.split(",", _MAX_BITMAP_WORDS)):
        if index == 0 and word == "0xf...f":
            bits = -1
        elif match := _WORD.fullmatch(word):
            bits = bits << 32 | int(match[1] or "0", 16)
        else:
            raise ValueError(f"{attribute} is {text!r:.60}, which is no set of CPUs; {EXPORT}")
    return bits


def _number(text: str, name: str) -> float:
    if not _NUMBER.fullmatch(text.strip()):
        raise ValueError(f"{name} is {text!r:.60}, which is no number; {EXPORT}")
    return float(text)


def _words(matrix: Element, tag: str) -> list[str]:
    return [word for each in matrix.iterfind(tag) for word in (each.text or "").split()]


def _square(order: list[Element | None], values: list[str]) -> dict[Element, dict[Element, float]]:
    if len(values) != len(order) ** 2:
        raise ValueError(f"it has {len(values)} distances for {len(order)} nodes; {EXPORT}")
    return {
        start: {
            end: _number(values[row * len(order) + column], "a distance")
            for column, end in enumerate(order)
            if end is not None
        }
        for row, start in enumerate(order)
        if start is not None
    }


def _parse(data: bytes) -> Element:
    """Expat fetches nothing, so without declarations in the file there is nothing to expand."""
    builder, elements = TreeBuilder(), count(1)

    def start(tag: str, attributes: dict[str, str]) -> None:
        if next(elements) > MAX_ELEMENTS:
            raise _Refused(f"it has over {MAX_ELEMENTS:,} elements; {EXPORT} and `--no-io`")
        builder.start(tag, attributes)

    def doctype(_name: str, _system: str | None, _public: str | None, has_subset: bool) -> None:
        if has_subset:
            raise _Refused(f"its DOCTYPE holds declarations, which hwloc never writes; {EXPORT}")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = doctype
    parser.StartElementHandler = start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(data, True)
    except _Refused:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two: its encoding
        raise ValueError(f"it is not valid XML ({error!s:.100}); {EXPORT}") from None
    return builder.close()


class _Refused(ValueError):
    """Valid XML that is not read."""
