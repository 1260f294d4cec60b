! One array of each kind that Fortran has.
module fields
  real(8) :: pressure(100000)
  real(8), allocatable :: speed(:), depth(:)
end module

program arrays
  use fields
  real(8) :: heat(200000), salt(50000)
  common /water/ heat, salt
  allocate(speed(300000), depth(400000))
  pressure = 1; speed = 2; depth = 3; heat = 4; salt = 5
  print '(F0.1)', sum(pressure) + sum(speed) + sum(depth) + sum(heat) + sum(salt)
end program
