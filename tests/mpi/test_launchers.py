"""The variables of mpirun and srun."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whymiss.errors import WhymissError
from whymiss.mpi import find_rank

OPEN_MPI = {
    "OMPI_COMM_WORLD_RANK": "5",
    "OMPI_COMM_WORLD_SIZE": "8",
    "OMPI_COMM_WORLD_LOCAL_SIZE": "4",
    "PMIX_NAMESPACE": "288817153",
}
HYDRA = {"PMI_RANK": "5", "PMI_SIZE": "8", "MPI_LOCALNRANKS": "4"}
BATCH = {"SLURM_JOB_ID": "77", "SLURM_PROCID": "0", "SLURM_NTASKS": "8", "SLURM_NODEID": "0"}
SRUN = BATCH | {
    "SLURM_PROCID": "5",
    "SLURM_STEP_ID": "0",
    "SLURM_STEP_NUM_TASKS": "8",
    "SLURM_STEP_TASKS_PER_NODE": "2(x2),4",
    "SLURM_NODEID": "2",
}
DAEMONS = SRUN | {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"}  # that mpirun has srun start


@pytest.mark.parametrize(
    "environment",
    [
        *(OPEN_MPI, HYDRA, SRUN, DAEMONS | OPEN_MPI, DAEMONS | HYDRA),
        SRUN | {"PMI_RANK": "5", "PMI_SIZE": "8"},
        SRUN | OPEN_MPI | {"SLURM_PTY_PORT": "1"},
    ],
)
def test_a_rank_is_found(environment):
    rank = find_rank(environment)
    assert (rank.number, rank.job.size, rank.on_host) == (5, 8, 4)


@pytest.mark.parametrize(
    "environment", [{}, BATCH, SRUN | {"SLURM_PTY_PORT": "1"}, {"PMI_RANK": "0", "PMI_SIZE": "1"}]
)
def test_a_lone_process_is_no_rank(environment):
    assert find_rank(environment) is None


@pytest.mark.parametrize(
    ("environment", "rank", "job"),
    [
        (OPEN_MPI, "OMPI_COMM_WORLD_RANK", "PMIX_NAMESPACE"),
        (SRUN, "SLURM_PROCID", "SLURM_STEP_ID"),
        (SRUN, "SLURM_PROCID", "SLURM_RESTART_COUNT"),
        (HYDRA, "PMI_RANK", "WHYMISS_JOB"),
    ],
)
def test_ranks_share_a_job_and_jobs_differ(environment, rank, job):
    assert find_rank(environment).job == find_rank(environment | {rank: "1"}).job
    assert find_rank(environment).job != find_rank(environment | {job: "1"}).job


def test_hydras_jobs_differ_by_their_port(tmp_path):
    def job(port, proxy):
        commands = {
            os.getppid(): ("sh -c wrapper", 1 << 30),
            1 << 30: (f"/bin/hydra_pmi_proxy --control-port a:{port} --proxy-id {proxy}", 0),
        }
        for pid, (command, parent) in commands.items():
            (tmp_path / str(pid)).mkdir(exist_ok=True)
            (tmp_path / f"{pid}/cmdline").write_text(command.replace(" ", "\0"))
            (tmp_path / f"{pid}/stat").write_text(f"{pid} (a) b) S {parent} 1 1")
        return find_rank(HYDRA, tmp_path).job

    assert job(4000, 0) == job(4000, 1) != job(4001, 0)


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 3)), min_size=1), st.data())
def test_slurms_lists_of_tasks(groups, data):
    tasks = [count for count, repeats in groups for _ in range(repeats)]
    text = ",".join(f"{count}(x{times})" if times > 1 else str(count) for count, times in groups)
    node = data.draw(st.integers(0, len(tasks) - 1))
    changes = {"SLURM_STEP_TASKS_PER_NODE": text, "SLURM_NODEID": str(node)}
    assert find_rank(SRUN | changes).on_host == tasks[node]


@given(st.sampled_from([OPEN_MPI, HYDRA, SRUN]), st.data())
def test_any_value_gives_a_rank_or_a_sentence(environment, data):
    name = data.draw(st.sampled_from(sorted(environment)))
    value = data.draw(st.text() | st.integers().map(str))
    try:
        rank = find_rank(environment | {name: value})
    except WhymissError as error:
        assert "unset it" in str(error)
    else:
        assert not rank or 0 <= rank.number < rank.job.size
