/* Keeps a program and its memory there until its input ends. */
#include <stdio.h>

__attribute__((destructor)) static void linger(void) { getchar(); }
