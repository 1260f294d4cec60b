module sea
  type mesh_t
    real(8), allocatable :: depth(:)
  end type
  type(mesh_t) :: mesh
end module

subroutine flood()
  use sea
  !$omp parallel do schedule(static)
  do i = 1, 1000
    mesh%depth(i) = i
  end do
end subroutine

program tide
  use sea
  allocate (mesh%depth(1000))
  call flood()
end program
