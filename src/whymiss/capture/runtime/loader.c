/* Starts a program that would not preload the runtime: a static one, or one on musl.
 *
 * The runtime's own file is executed in its place, with the program's arguments. It does what is
 * left of the kernel's work (fs/binfmt_elf.c), and follows the program from its first instruction. */
#include <linux/auxvec.h>
#include <linux/elf.h>
#include <linux/fcntl.h>
#include <linux/limits.h>
#include <linux/mman.h>
#include <linux/prctl.h>

#include "runtime.h"

#define PAGE_START(address) ((address) & -PAGE_SIZE)
#define PAGE_END(address) PAGE_START((address) + PAGE_SIZE - 1)
#define PIE_BASE 0x555555554000ul /* ELF_ET_DYN_BASE */

enum { LINE_LIMIT = 256, SCRIPT_NESTING_LIMIT = 5, MAX_SEGMENTS = 64 * KIB / sizeof(Elf64_Phdr) };
enum { RELATIVE = 8, PACKED_SIZE = 35, PACKED = 36 }; /* R_X86_64_RELATIVE, DT_RELRSZ, DT_RELR */

struct image { /* its addresses include the bias */
    u64 bias, entry, headers, header_count, start, data, data_end, end;
    bool is_fixed, executes_stack;
    char interpreter[PATH_MAX];
};

static char name[PATH_MAX + 32]; /* as it was given to exec */

/* Room is left for the vector on the stack to move down, as a script adds arguments. */
__asm__(".globl _start\n"
        ".hidden _start\n"
        "_start:\n"
        "mov %rsp, %rdi\n"
        "sub $256, %rsp\n"
        "call load_program\n");

static void relocate_self(void)
{
    extern const Elf64_Dyn _DYNAMIC[] __attribute__((visibility("hidden")));
    extern const char __ehdr_start[] __attribute__((visibility("hidden")));
    u64 bias = (u64)__ehdr_start, tags[PACKED + 1] = {0};
    for (const Elf64_Dyn *entry = _DYNAMIC; entry->d_tag; entry++)
        if ((u64)entry->d_tag < COUNT(tags))
            tags[entry->d_tag] = entry->d_un.d_val;
    const Elf64_Rela *plain = (void *)(bias + tags[DT_RELA]);
    for (u64 i = 0; i < tags[DT_RELASZ] / sizeof *plain; i++)
        if (plain[i].r_info == RELATIVE)
            *(u64 *)(bias + plain[i].r_offset) = bias + plain[i].r_addend;
    u64 *packed = (void *)(bias + tags[PACKED]), *place = 0;
    for (u64 i = 0; i < tags[PACKED_SIZE] / sizeof *packed; i++)
        if (packed[i] & 1) /* a bitmap of the words that follow */
            for (int bit = 1; bit < 64; bit++, place++)
                *place += packed[i] >> bit & 1 ? bias : 0;
        else
            place = (u64 *)(bias + packed[i]), *place++ += bias;
}

static void require(bool condition, const char *cause)
{
    if (condition)
        return;
    char line[sizeof name + 128];
    char *end = append(append(append(line, "whymiss cannot load "), name), ": ");
    SYS(write, 2, line, append(append(end, cause), ".\n") - line);
    SYS(exit_group, 126);
}

static int open_interpreter(const char *path)
{
    long file = SYS(open, path, O_RDONLY);
    require(!failed(file), "its interpreter cannot be opened");
    return file;
}

static bool is_blank(char character) { return character == ' ' || character == '\t'; }

/* Splits a script's first line into the interpreter and its one argument, which may be empty. */
static char *split_line(char *line, char **argument)
{
    char *start = line + sizeof "#!" - 1, *end = start;
    while (*end && *end != '\n')
        end++;
    while (is_blank(end[-1]))
        end--;
    *end = 0;
    while (is_blank(*start))
        start++;
    for (end = start; *end && !is_blank(*end);)
        end++;
    while (is_blank(*end))
        *end++ = 0;
    *argument = end;
    return start;
}

/* Goes from a script to its interpreter (fs/binfmt_script.c). Returns the new arguments. */
static char **follow_scripts(int *file, char **arguments)
{
    static char lines[SCRIPT_NESTING_LIMIT][LINE_LIMIT];
    char *path = name, *argument;
    for (int depth = 0; depth < SCRIPT_NESTING_LIMIT; depth++) {
        SYS(pread64, *file, lines[depth], LINE_LIMIT - 1, 0);
        if (!after_prefix(lines[depth], "#!"))
            break;
        *(*arguments ? arguments : --arguments) = path;
        path = split_line(lines[depth], &argument);
        if (*argument)
            *--arguments = argument;
        *--arguments = path;
        SYS(close, *file);
        *file = open_interpreter(path);
    }
    return arguments;
}

static void map_segment(int file, const Elf64_Phdr *segment, u64 bias)
{
    int protection = (segment->p_flags & PF_R ? PROT_READ : 0) |
                     (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                     (segment->p_flags & PF_X ? PROT_EXEC : 0);
    u64 address = bias + segment->p_vaddr, start = PAGE_START(address);
    u64 stored_end = address + segment->p_filesz, end = address + segment->p_memsz;
    int flags = MAP_PRIVATE | MAP_FIXED;
    if (segment->p_filesz) {
        long result = SYS(mmap, start, stored_end - start, protection, flags, file,
                          segment->p_offset - (address - start));
        require(!failed(result), "a segment cannot be mapped");
        start = PAGE_END(stored_end);
        if (end > stored_end && protection & PROT_WRITE)
            memset((void *)stored_end, 0, start - stored_end);
    }
    if (end > start)
        require(!failed(SYS(mmap, start, end - start, protection, flags | MAP_ANONYMOUS, -1)),
                "its static variables do not fit in memory");
}

static u64 find_room(u64 hint, u64 size, u64 alignment)
{
    size += alignment - PAGE_SIZE;
    long room = SYS(mmap, hint, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    require(!failed(room), "it does not fit in the address space");
    SYS(munmap, room, size);
    return (room + alignment - 1) & -alignment;
}

static void map_image(int file, struct image *image)
{
    static Elf64_Phdr segments[MAX_SEGMENTS];
    Elf64_Ehdr header = {0};
    SYS(pread64, file, &header, sizeof header, 0);
    long size = header.e_phnum * sizeof *segments;
    require(after_prefix((char *)header.e_ident, ELFMAG) && header.e_phnum <= MAX_SEGMENTS &&
                SYS(pread64, file, segments, size, header.e_phoff) == size,
            "its headers are damaged");

    u64 low = -1, high = 0, alignment = PAGE_SIZE;
    for (Elf64_Phdr *each = segments; each < segments + header.e_phnum; each++)
        if (each->p_type == PT_LOAD) {
            low = each->p_vaddr < low ? PAGE_START(each->p_vaddr) : low;
            high = each->p_vaddr + each->p_memsz > high ? each->p_vaddr + each->p_memsz : high;
            alignment = each->p_align > alignment ? each->p_align : alignment;
        } else if (each->p_type == PT_INTERP && each->p_filesz < PATH_MAX) {
            SYS(pread64, file, image->interpreter, each->p_filesz, each->p_offset);
        } else if (each->p_type == PT_GNU_STACK) {
            image->executes_stack = each->p_flags & PF_X;
        }
    if ((image->is_fixed = header.e_type == ET_EXEC))
        require(find_room(low, high - low, PAGE_SIZE) == low, "its addresses are taken");
    else
        image->bias = find_room(*image->interpreter ? PIE_BASE : 0, high - low, alignment) - low;

    u64 bias = image->bias;
    for (Elf64_Phdr *each = segments; each < segments + header.e_phnum; each++)
        if (each->p_type == PT_LOAD) {
            map_segment(file, each, bias);
            image->data = bias + each->p_vaddr;
            image->data_end = image->data + each->p_filesz;
            if (header.e_phoff - each->p_offset < each->p_filesz)
                image->headers = image->data + header.e_phoff - each->p_offset;
        }
    image->entry = bias + header.e_entry;
    image->header_count = header.e_phnum;
    image->start = bias + low;
    image->end = PAGE_END(bias + high);
    SYS(close, file);
}

/* Returns the vector's size. */
static u64 describe_image(u64 *auxiliary, const struct image *program, u64 interpreter_bias)
{
    u64 *entry = auxiliary;
    for (; *entry != AT_NULL; entry += 2)
        entry[1] = *entry == AT_PHDR     ? program->headers
                   : *entry == AT_PHNUM  ? program->header_count
                   : *entry == AT_ENTRY  ? program->entry
                   : *entry == AT_BASE   ? interpreter_bias
                   : *entry == AT_EXECFN ? (u64)name
                                         : entry[1];
    return (entry + 2 - auxiliary) * sizeof *entry;
}

static void rename_process(void)
{
    const char *base = name + text_length(name);
    while (base > name && base[-1] != '/')
        base--;
    SYS(prctl, PR_SET_NAME, base);
}

static char **end_of(char **list)
{
    while (*list)
        list++;
    return list;
}

noreturn void load_program(u64 *stack)
{
    static struct image program, interpreter;
    relocate_self();
    char **arguments = (char **)stack + 1, **environment = end_of(arguments) + 1;
    char **end = end_of(environment), *first_text = *arguments ?: *environment;
    int file = take_program_variable(environment, name, sizeof name);
    require(file >= 0, "this file is whymiss's runtime, and no program");
    arguments = follow_scripts(&file, arguments);
    remember_program(file);
    map_image(file, &program);
    if (*program.interpreter)
        map_image(open_interpreter(program.interpreter), &interpreter);
    if (program.executes_stack)
        SYS(mprotect, PAGE_START((u64)*environment), PAGE_SIZE,
            PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN);
    rename_process();

    /* The lists close up on the count, which is aligned. One null follows them, and not two. */
    stack = (u64 *)(arguments - 2) - (u64)arguments / 8 % 2;
    stack[0] = environment - 1 - arguments;
    memcpy(stack + 1, arguments, (end - arguments) * sizeof *end);
    u64 *auxiliary = stack + 1 + (end - arguments);
    u64 size = describe_image((u64 *)end + 1, &program, interpreter.bias);
    memcpy(auxiliary, end + 1, size);
    environment = (char **)stack + stack[0] + 2;

    /* Without privileges, if the kernel has CONFIG_CHECKPOINT_RESTORE. It moves the heap to where
     * it would be, and corrects /proc/self/auxv. */
    u64 heap = program.is_fixed || *program.interpreter ? program.end : (u64)SYS(brk, 0);
    struct prctl_mm_map layout = {
        .start_code = program.start, .end_code = program.data,
        .start_data = program.data, .end_data = program.data_end,
        .start_brk = heap, .brk = heap, .start_stack = (u64)stack,
        .arg_start = (u64)first_text, .arg_end = (u64)*environment,
        .env_start = (u64)*environment, .env_end = auxiliary[-3],
        .auxv = (__u64 *)auxiliary, .auxv_size = size, .exe_fd = -1,
    };
    SYS(prctl, PR_SET_MM, PR_SET_MM_MAP, &layout, sizeof layout);

    stack[-1] = interpreter.entry ?: program.entry; /* as if it had called the constructor */
    take_control((u64[16]){[RSP] = (u64)(stack - 1)}, environment);
    __asm__ volatile("mov %0, %%rsp\nret" : : "r"(stack - 1), "d"(0) : "memory");
    __builtin_unreachable();
}
