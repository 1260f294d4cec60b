! Array expressions, an intrinsic from the run-time library and formatted output; then a million stores.
module state
  implicit none
  integer(8), volatile :: witness
end module

program compiled
  use state
  implicit none
  real(8), allocatable :: a(:, :), b(:, :)
  integer :: i
  a = reshape([(real(mod(i, 7), 8), i = 1, 1600)], [40, 40])
  b = matmul(a, transpose(a))
  print '(2f14.1)', sum(b), maxval(b(2:40:3, :))
  do i = 1, 1000000
    witness = i
  end do
end program
