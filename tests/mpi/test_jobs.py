"""Whole jobs, through the command line."""

import os
from pathlib import Path

import pytest
from driver import TWO_SOCKET, WHYMISS, execute, query, whymiss
from toolchain import need

UNEVEN = Path(__file__).parent / "programs/uneven.c"
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    # Shared memory only, which spares the translation of every network's plug-in.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_osc": "sm",
}
L3 = "SELECT DISTINCT (machine_json->>'$.caches[2].size')::BIGINT AS size FROM runs"


@pytest.fixture(params=["openmpi", "mpich"])
def mpi(request):
    need(f"mpirun.{request.param}", f"mpicc.{request.param}")
    return request.param


def mpirun(mpi, ranks, *arguments, **options):
    command = [f"mpirun.{mpi}", "-n", ranks, *WHYMISS, "run", *arguments]
    return execute(command, env=os.environ | OPEN_MPI, **options)


def test_an_mpi_program_makes_one_profile(mpi, build, tmp_path):
    program = build(UNEVEN, "-O2", "-g", compiler=f"mpicc.{mpi}")
    result = mpirun(mpi, 2, "-o", tmp_path / "p", "--", program)
    assert (result.returncode, result.stdout) == (0, "300000\n"), result.stderr
    assert result.stderr.count("2 ranks, simulated on") == 1 and "lacks" not in result.stderr
    sql = "SELECT mpi_rank, sum(loads) FROM costs WHERE object = 'slice' GROUP BY 1 ORDER BY 1"
    assert [(*row.values(),) for row in query(tmp_path / "p", sql)] == [(0, 100_000), (1, 200_000)]


def test_a_launchers_jobs_stay_apart(mpi, tmp_path):
    """The first job lacks rank 1, whose place the second job's must not take."""
    rank = "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"
    script = ["sh", "-c", f'test {rank} = 1 || exec "$@"', "sh", *WHYMISS, "run", "--", "true"]
    first = execute([f"mpirun.{mpi}", "-n", 2, *script], env=os.environ | OPEN_MPI, cwd=tmp_path)
    assert "rank 0 is in true.1.whymiss" in first.stderr
    assert mpirun(mpi, 2, "--", "true", cwd=tmp_path).returncode == 0
    assert "lacks rank 1" in whymiss("report", tmp_path / "true.1.whymiss").stdout
    assert "lacks rank 1" in whymiss("query", tmp_path / "true.1.whymiss", "FROM runs").stderr
    assert len(query(tmp_path / "true.2.whymiss", "SELECT run FROM runs")) == 2


def test_ranks_that_all_fail_are_all_kept(mpi, tmp_path):
    """The launcher kills the rest as soon as one has exited with an error."""
    script = 'sleep "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"; exit 3'
    assert mpirun(mpi, 2, "-o", tmp_path / "p", "--", "sh", "-c", script).returncode == 3
    assert query(tmp_path / "p", "SELECT exit_status FROM runs") == [{"exit_status": 3}] * 2


@pytest.mark.parametrize(("options", "part"), [([], 2), (["--ranks-per-machine", "1"], 1)])
def test_slurms_tasks_get_their_share(tmp_path, options, part):
    step = {
        "SLURM_JOB_ID": "7",
        "SLURM_STEP_ID": "0",
        "SLURM_STEP_NUM_TASKS": "4",
        "SLURM_STEP_TASKS_PER_NODE": "4",
        "SLURM_NODEID": "0",
    }
    arguments = "run", "--machine", TWO_SOCKET, "-o", tmp_path / "p", *options, "--", "true"
    for task in "31":
        assert whymiss(*arguments, env=os.environ | step | {"SLURM_PROCID": task}).returncode == 0
    assert query(tmp_path / "p", L3) == [{"size": (15 << 20) // part}]
    report = whymiss("report", tmp_path / "p").stdout
    assert "lacks ranks 0,2" in report
    assert ("one of 4 ranks" in report) == (part > 1)
    assert "rank 3, simulated" in whymiss("report", tmp_path / "p", "--rank", "3").stdout
