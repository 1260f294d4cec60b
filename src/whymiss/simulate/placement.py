"""Where pages were placed and which nodes used them, as tables. docs/numa.md explains them."""

from dataclasses import dataclass

from whymiss.simulate.results import Columns

OTHER_PHASES = -1  # the phase of what was folded past a limit


@dataclass(frozen=True)
class Placement:
    """Reads and writes are lines. A row of `page_traffic` or `sections` covers `size` bytes from
    its address: one page or section, or several once the table has been folded. Both carry their
    own `home` and `object`, since `pages` has only the last page that lay at each address.
    """

    node_traffic: Columns  # process, phase, from_node (the core's), to_node (home), reads, writes
    pages: Columns  # process, address, size, home, object, first_thread, first_site, phase
    page_traffic: Columns  # process, phase, object, node, home, address, size, reads, writes
    sections: Columns  # the same, for pages that several nodes use
    ranges: Columns  # process, phase, thread, object, low, high (one past the last line read)
    first_touches: Columns  # process, phase, object, thread, site, node (home), pages, bytes
