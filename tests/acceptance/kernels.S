/* Kernels whose counts can be worked out by hand; test_counts.py does so.
 *
 * Each has page-aligned arrays of its own that nothing touched before, and touches nothing else
 * while it runs, so under LRU its misses do not depend on what ran earlier. */

.macro  array name, size
        .bss
        .balign 4096
        .type   \name, @object
        .size   \name, \size
\name:  .zero   \size
.endm

.macro  function name
        .text
        .type   \name, @function
\name:
.endm

.macro  end name
        ret
        .size   \name, . - \name
.endm

/* A function that runs `instruction` with %rsi at `count` places `stride` apart, `rounds` times. */
.macro  walk name, start, count, stride, rounds, instruction:vararg
        function \name
        mov     $\rounds, %edx
1:      lea     \start(%rip), %rsi
        mov     $\count, %ecx
2:      \instruction
        add     $\stride, %rsi
        dec     %ecx
        jnz     2b
        dec     %edx
        jnz     1b
        end     \name
.endm

        array   fits_l1, 32768
        array   fits_l2, 1048576
        array   fits_nowhere, 16777216
        array   eight_ways, 32768
        array   nine_ways, 36864
        array   recently_used, 36864
        array   five_pages, 327680
        array   modified, 4096
        array   straddled, 4096
        array   two_pages, 8192
        array   streamed, 4096
        array   prefetched, 4096
        array   source, 4096
        array   destination, 4096
        array   gathered, 4096
        array   scattered, 4096

        /*      name             start          count   stride rounds */
        walk    read_l1,         fits_l1,       4096,   8,     10,  mov (%rsi), %rax
        walk    read_l2,         fits_l2,       131072, 8,     2,   mov (%rsi), %rax
        walk    write_memory,    fits_nowhere,  262144, 64,    2,   mov %rax, (%rsi)
        walk    fill_set,        eight_ways,    8,      4096,  100, mov (%rsi), %rax
        walk    overfill_set,    nine_ways,     9,      4096,  100, mov (%rsi), %rax
        walk    overfill_tlb,    five_pages,    5,      65600, 100, mov (%rsi), %rax
        walk    modify,          modified,      512,    8,     1,   add %rax, (%rsi)
        walk    straddle_lines,  straddled,     16,     128,   1,   mov 60(%rsi), %rax
        walk    straddle_pages,  two_pages,     1,      0,     1,   mov 4092(%rsi), %rax
        walk    stream,          streamed,      512,    8,     1,   movnti %rax, (%rsi)
        walk    read_streamed,   streamed,      64,     64,    1,   mov (%rsi), %rax
        walk    prefetch,        prefetched,    64,     64,    1,   prefetcht0 (%rsi)
        walk    read_prefetched, prefetched,    64,     64,    1,   mov (%rsi), %rax

.macro  read_first_line_too
        mov     recently_used(%rip), %rax
        add     4096(%rsi), %rax
.endm
        walk    favour_one_line, recently_used, 8,      4096,  100, read_first_line_too

        function copy
        lea     source(%rip), %rsi
        lea     destination(%rip), %rdi
        mov     $4096, %ecx
        rep movsb
        end     copy

        function leaf
        end     leaf

        function use_stack
        mov     $100, %ecx
1:      push    %rcx
        call    leaf
        pop     %rcx
        loop    1b
        end     use_stack

        .section .rodata
lines:  .long   0, 64, 128, 192, 256, 320, 384, 448, 512, 576, 640, 704, 768, 832, 896, 960
lanes:  .long   -1, 0, -1, -1, 0, 0, -1, -1

        function gather
        lea     gathered(%rip), %rsi
        vmovdqu lines(%rip), %ymm1
        vmovdqu lanes(%rip), %ymm2
        vpgatherdd %ymm2, (%rsi,%ymm1), %ymm0
        vzeroupper
        end     gather

        function scatter
        lea     scattered(%rip), %rsi
        vmovdqu32 lines(%rip), %zmm1
        mov     $0b1111000011110111, %eax
        kmovw   %eax, %k1
        vpscatterdd %zmm0, (%rsi,%zmm1){%k1}
        vzeroupper
        end     scatter

        .globl  main
        function main
        .irp    kernel, read_l1, read_l2, write_memory, fill_set, overfill_set, overfill_tlb, \
                modify, straddle_lines, straddle_pages, stream, read_streamed, prefetch, \
                read_prefetched, favour_one_line, copy, use_stack
        call    \kernel
        .endr
#ifdef __AVX2__
        call    gather
#endif
#ifdef __AVX512F__
        call    scatter
#endif
        xor     %eax, %eax
        end     main

        .section .note.GNU-stack, "", @progbits
