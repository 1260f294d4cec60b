! Ways of holding heap blocks in Fortran. Each block has a size of its own.
module state
  implicit none
  type patch_t
    real(8), allocatable :: flux(:)
  end type
  type point_t
    real(8) :: x, y
  end type
  type(patch_t), allocatable :: patches(:)
  type(point_t), allocatable :: points(:)
  real(8), pointer :: linked(:)
end module

subroutine briefly(n)
  implicit none
  integer :: n
  real(8), allocatable :: near(:), far(:)
  real(8) :: automatic(n + 2)
  allocate (near(n), far(n + 1))
  call random_number(near)
  call random_number(far)
  call random_number(automatic)
end subroutine

program heap
  use state
  implicit none
  real(8), allocatable :: local(:, :)
  integer :: i
  allocate (patches(3), points(10000), linked(10001), local(2, 5001))
  do i = 1, 3
    allocate (patches(i)%flux(10003))
  end do
  call random_number(local)
  do i = 1, 20
    call briefly(101)
  end do
end program
