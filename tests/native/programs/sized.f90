! Walks along the rows of an array whose size the compiler does not know.
program sized
  implicit none
  real(8), allocatable :: depth(:, :)
  real(8) :: total = 0, seconds = 0
  integer :: n, row, column

  n = 1501 + command_argument_count()
  allocate (depth(n, n), source=1d0)
  do while (seconds < 0.3)
    do row = 1, n
      do column = 1, n
        total = total + depth(row, column)
      end do
    end do
    call cpu_time(seconds)
  end do
  print *, total
end program
