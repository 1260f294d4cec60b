! Tells whymiss what to measure and what to call it. Compile this file with the program.
!
! It needs no library. Without whymiss, each call is one system call that has no effect.
module whymiss
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: whymiss_start, whymiss_stop, whymiss_phase, whymiss_name

  integer(c_int64_t), parameter :: magic = int(z'317373696d796877', c_int64_t)  ! "whymiss1"

  type, bind(c) :: hint
    integer(c_int64_t) :: magic, verb
    type(c_ptr) :: address
    integer(c_int64_t) :: size
    type(c_ptr) :: text
    integer(c_int64_t) :: length
  end type

  interface
    ! With no descriptors, poll never looks at its array. whymiss does.
    integer(c_int) function poll(array, count, timeout) bind(c)
      import :: hint, c_int, c_long
      type(hint) :: array
      integer(c_long), value :: count
      integer(c_int), value :: timeout
    end function
  end interface

contains

  subroutine send(verb, address, bytes, text)
    integer, intent(in) :: verb
    type(c_ptr), intent(in) :: address
    integer(c_size_t), intent(in) :: bytes
    character(*), intent(in) :: text
    character(kind=c_char), target :: letters(len(text) + 1)
    type(hint) :: message
    letters = transfer(text // c_null_char, letters)
    message = hint(magic, verb, address, bytes, c_loc(letters), len_trim(text))
    if (poll(message, 0_c_long, 0_c_int) /= 0) return
  end subroutine

  ! These two hold for all threads of the process, and do not nest.
  subroutine whymiss_start()
    call send(1, c_null_ptr, 0_c_size_t, "")
  end subroutine

  subroutine whymiss_stop()
    call send(2, c_null_ptr, 0_c_size_t, "")
  end subroutine

  ! Begins a phase, which lasts until the next. An empty label goes back to having none.
  subroutine whymiss_phase(label)
    character(*), intent(in) :: label
    call send(3, c_null_ptr, 0_c_size_t, label)
  end subroutine

  ! Charges the bytes from `first` on to the name, until they are freed or named again:
  !   call whymiss_name(work(n + 1), 8_c_size_t * n, "pressure")
  subroutine whymiss_name(first, bytes, name)
    type(*), dimension(..), target :: first
    integer(c_size_t), intent(in) :: bytes
    character(*), intent(in) :: name
    call send(4, c_loc(first), bytes, name)
  end subroutine
end module
