! Interchanges the loops over a small grid, where the time goes to trigonometry.
!
! kind: stride
! object: phase
! what-if: transpose phase
program angles
  implicit none
  integer, parameter :: n = 301, steps = 60
  real(8), save :: phase(n, n)
  integer :: i, j, step

  phase = 0.5d0
  do step = 1, steps
#ifdef FIXED
    do j = 1, n
      do i = 1, n
#else
    do i = 1, n
      do j = 1, n
#endif
        phase(i, j) = atan2(phase(i, j) + i, dble(j))
      end do
    end do
  end do
  print '(f12.8)', phase(7, 9)
end program
