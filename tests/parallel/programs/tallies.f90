! Each OpenMP thread counts into its own column, which has STRIDE bytes.
program counting
  use omp_lib
  implicit none
  integer(8), volatile, save :: tallies(STRIDE / 8, 0:3) = 0
  integer :: step, me

  !$omp parallel num_threads(4) private(step, me)
  me = omp_get_thread_num()
  do step = 1, 200000
    tallies(1, me) = tallies(1, me) + 1
  end do
  !$omp end parallel
end program
