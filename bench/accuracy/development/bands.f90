! Adds two fields of 2.9 MB with the first index innermost; they fit the last cache.
!
! kind: stride
! object: flux
program bands
  implicit none
  integer, parameter :: n = 901, m = 401
  real(8), save :: flux(m, n), source(m, n)
  integer :: i, j, round

  flux = 0
  source = 1
  do round = 1, 60
#ifdef FIXED
    do j = 1, n
      do i = 1, m
#else
    do i = 1, m
      do j = 1, n
#endif
        flux(i, j) = 0.5d0*flux(i, j) + source(i, j)
      end do
    end do
    source(round, round) = flux(1, round)
  end do
  print '(f10.4)', flux(7, 7)
end program
