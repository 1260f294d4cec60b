"""MPI jobs: which rank this process is. Ranks never talk; each adds its part to one profile."""

from whymiss.mpi.launchers import MAX_RANKS, Job, Rank, find_rank

__all__ = ["MAX_RANKS", "Job", "Rank", "find_rank"]
