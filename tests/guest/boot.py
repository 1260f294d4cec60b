"""Boots a real two-node Linux in QEMU's software emulation, without a network.

Node 0 has CPUs 0-1 and node 1 has CPUs 2-3, each with 768 MiB. Remote memory costs nothing
there, so the guest tests placement and never speed.
"""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy

CHECKOUT = Path(__file__).resolve().parents[2]
UNPACKED = CHECKOUT / "build" / "guest"
QEMU = "qemu-system-x86_64"
MODULES = ("netfs", "9pnet", "9pnet_virtio", "9p")
NODES, NODE_MIB = 2, 768
SCENARIO_TIMEOUT = 600  # seconds; only there to turn a hang into a failure

INIT = """#!/busybox/busybox sh
/busybox/busybox --install -s /busybox
export PATH=/busybox
mkdir -p /proc /sys /dev /tmp
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
mkdir /dev/shm; mount -t tmpfs shm /dev/shm
ln -s /proc/self/fd /dev/fd
for name in bin sbin lib lib64; do ln -s usr/$name /$name; done
for module in {modules}; do insmod /$module.ko; done
{mounts}
export PATH=/tools:/usr/bin:/busybox HOME=/tmp LANG=C.UTF-8 COLUMNS=200
export PYTHONPATH={source} PYTHONDONTWRITEBYTECODE=1
# QEMU 7.2 gets NumPy's AVX2 argsort wrong: it leaves even ten integers out of order.
export NPY_DISABLE_CPU_FEATURES=X86_V3
for scenario in {scenarios}; do
    echo 0 > /proc/sys/kernel/numa_balancing
    echo 2 > /proc/sys/kernel/perf_event_paranoid
    echo madvise > /sys/kernel/mm/transparent_hugepage/enabled
    cd "$scenario"
    read began rest < /proc/uptime
    timeout {timeout} bash -eu scenario.sh > stdout 2> stderr < /dev/null
    echo $? > status
    read ended rest < /proc/uptime
    echo "$scenario: from $began s to $ended s"
done
sync
poweroff -f
"""


def boot(directory, scenarios):
    """Runs scenario.sh in each of the `scenarios`, which lie in the one writable `directory`."""
    shares = [*_read_only(), directory]
    # With a host thread for each CPU, one can run stale code while the kernel patches itself.
    command = [QEMU, "-accel", "tcg,thread=single", "-cpu", "max,la57=off", "-nodefaults"]
    command += ["-nic", "none", "-display", "none", "-no-reboot", "-m", f"{NODES * NODE_MIB}M"]
    command += ["-smp", f"{2 * NODES},sockets={NODES},cores=2,threads=1"]
    for node in range(NODES):
        command += ["-object", f"memory-backend-ram,id=m{node},size={NODE_MIB}M"]
        command += ["-numa", f"node,nodeid={node},cpus={2 * node}-{2 * node + 1},memdev=m{node}"]
    for tag, share in enumerate(shares):
        options = f"mount_tag=s{tag},security_model=none,multidevs=remap"
        access = "" if share == directory else ",readonly=on"
        command += ["-virtfs", f"local,path={str(share).replace(',', ',,')},{options}{access}"]
    command += ["-kernel", UNPACKED / "vmlinuz", "-initrd", _pack(directory, shares, scenarios)]
    command += ["-append", "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests"]
    command += ["-serial", f"file:{directory / 'console'}"]
    timeout = SCENARIO_TIMEOUT * (len(scenarios) + 1)
    subprocess.run(command, stdin=subprocess.DEVNULL, check=True, timeout=timeout)


def _read_only():
    """The system's programs, Python and the checkout, each at the path that it has here."""
    libraries = Path(numpy.__file__).parents[1]  # which a .pth file may have put elsewhere
    wanted = {Path("/usr"), Path(sys.base_prefix), Path(sys.prefix), libraries, CHECKOUT}
    return sorted(path for path in wanted if wanted.isdisjoint(path.parents))


def _pack(directory, shares, scenarios):
    """The initramfs."""
    root = directory / "root"
    for name in ("busybox", "tools"):
        (root / name).mkdir(parents=True)
    shutil.copy(UNPACKED / "busybox", root / "busybox")
    for module in MODULES:
        shutil.copy(UNPACKED / f"{module}.ko", root)
    options = "trans=virtio,version=9p2000.L,msize=512000,cache=loose"
    python = shlex.quote(sys.executable)
    scripts = {
        "init": INIT.format(
            modules=" ".join(MODULES),
            mounts="\n".join(
                f"mkdir -p {path}; mount -t 9p -o {options} s{tag} {path}"
                for tag, path in enumerate(shlex.quote(str(share)) for share in shares)
            ),
            source=shlex.quote(str(CHECKOUT / "src")),
            scenarios=shlex.join(map(str, scenarios)),
            timeout=SCENARIO_TIMEOUT,
        ),
        "tools/python": f'#!/busybox/sh\nexec {python} "$@"\n',
        "tools/whymiss": f'#!/busybox/sh\nexec {python} -m whymiss "$@"\n',
    }
    for name, text in scripts.items():
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    cpio = [UNPACKED / "busybox", "cpio", "-o", "-H", "newc"]
    packed = subprocess.run(cpio, input=names.encode(), cwd=root, capture_output=True, check=True)
    (directory / "initramfs").write_bytes(packed.stdout)
    return directory / "initramfs"
