module water
  real(8) :: depth(1030)
end module

module sea
  use water
contains
  subroutine fill()
    !$omp parallel do
    do i = 1, 1000
      depth(i) = i
    end do
  end subroutine
end module

module lake
  use water
contains
  subroutine fill()
    do i = 1001, 1030
      depth(i) = i
    end do
  end subroutine
end module

program namesakes
  use sea, only: fill_sea => fill
  use lake, only: fill_lake => fill
  procedure(fill_sea), pointer :: called
  called => fill_sea
  if (command_argument_count() > 0) called => fill_lake  ! so that it cannot be inlined
  call called()
  call fill_lake()
end program
