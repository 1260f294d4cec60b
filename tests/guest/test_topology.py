"""The guest is the machine that the other scenarios take it for."""


def scenario(directory, build):
    return """
        cat /sys/devices/system/node/node*/cpulist /proc/sys/kernel/numa_balancing
        ls /sys/class/net > interfaces
    """


def test_two_nodes_without_automatic_balancing(guest):
    assert (guest / "stdout").read_text().split() == ["0-1", "2-3", "0"]


def test_no_network(guest):
    assert (guest / "interfaces").read_text().split() == ["lo"]
