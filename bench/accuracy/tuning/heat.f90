! Interchanges the loops of a five-point stencil on two grids of 18 MB.
!
! kind: stride
! object: old
! what-if: transpose old in=heat.f90:24
! what-if: transpose new in=heat.f90:24
program heat
  implicit none
  integer, parameter :: n = 1501, steps = 10
  real(8), save :: old(n, n), new(n, n)
  integer :: i, j, step

  old = 1
  old(:, 1) = 2
  new = old
  do step = 1, steps
#ifdef FIXED
    do j = 2, n - 1
      do i = 2, n - 1
#else
    do i = 2, n - 1
      do j = 2, n - 1
#endif
        new(i, j) = 0.25d0 * (old(i - 1, j) + old(i + 1, j) + old(i, j - 1) + old(i, j + 1))
      end do
    end do
    old = new
  end do
  print '(f12.8)', old(n / 2, 3)
end program
