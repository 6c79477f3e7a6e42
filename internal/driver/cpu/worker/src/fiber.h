// Switching stacks. swapcontext would take sixty times as long, since it makes a system call.

// Saves the registers that a call must keep, stores the stack pointer in *save, and resumes the fiber at load.
extern "C" void switch_fiber(void **save, void *load);

#if defined(__x86_64__)

asm(R"(
    .pushsection .text
    .p2align 4
switch_fiber:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
    .popsection
)");
constexpr int FRAME_WORDS = 8, FRAME_POINTER_WORD = 5, RETURN_WORD = 6;

INLINE char *thread_pointer() {
    char *p;
    asm("mov %%fs:0, %0" : "=r"(p));
    return p;
}

#elif defined(__aarch64__)

asm(R"(
    .pushsection .text
    .p2align 4
switch_fiber:
    stp x29, x30, [sp, #-160]!
    stp x19, x20, [sp, #16]; stp x21, x22, [sp, #32]; stp x23, x24, [sp, #48]
    stp x25, x26, [sp, #64]; stp x27, x28, [sp, #80]
    stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]
    mov x2, sp
    str x2, [x0]
    mov sp, x1
    ldp x19, x20, [sp, #16]; ldp x21, x22, [sp, #32]; ldp x23, x24, [sp, #48]
    ldp x25, x26, [sp, #64]; ldp x27, x28, [sp, #80]
    ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]
    ldp x29, x30, [sp], #160
    ret
    .popsection
)");
constexpr int FRAME_WORDS = 20, FRAME_POINTER_WORD = 0, RETURN_WORD = 1;

INLINE char *thread_pointer() {
    char *p;
    asm("mrs %0, tpidr_el0" : "=r"(p));
    return p;
}

#else
#error the CPU device runs on x86-64 and arm64
#endif

// Returns what switch_fiber needs to start entry on the stack that ends at top.
INLINE void *new_fiber(uintptr_t top, void (*entry)()) {
    uintptr_t *frame = (uintptr_t *)top - FRAME_WORDS;
    frame[FRAME_POINTER_WORD] = 0;
    frame[RETURN_WORD] = uintptr_t(entry);
    return frame;
}
