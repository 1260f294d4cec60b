module grids
  real(8), allocatable :: work(:)
contains
  subroutine Relax(n)
    integer :: n, i
    do i = 1, n
      work(i) = i
    end do
  end subroutine
end module

program marked
  use iso_c_binding
  use grids
  use whymiss
  allocate(work(3000))
  call whymiss_name(work(1001), 8_c_size_t * 1000, "pressure  ")
  call relax(3000)
  call whymiss_start()
  call whymiss_phase("solve")
  call relax(1500)
  call whymiss_stop()
  call relax(3000)
  print *, work(7)
end program
