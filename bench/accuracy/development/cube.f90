! Scales a cube of 27 MB with its first index innermost.
!
! kind: stride
! object: cube
program scale
  implicit none
  integer, parameter :: n = 150
  real(8), allocatable :: cube(:, :, :)
  integer :: i, j, k, round

  allocate (cube(n, n, n))
  cube = 1
  do round = 1, 12
#ifdef FIXED
    do k = 1, n
      do j = 1, n
        do i = 1, n
#else
    do i = 1, n
      do j = 1, n
        do k = 1, n
#endif
          cube(i, j, k) = 0.5d0*cube(i, j, k) + round
        end do
      end do
    end do
  end do
  print '(f10.4)', cube(n/2, n/2, n/2)
end program
