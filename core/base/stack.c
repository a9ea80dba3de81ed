#include "base/stack.h"

#include <stdatomic.h>
#include <sys/mman.h>

/* Lua's deepest C recursion fits with room to spare, and only touched pages cost memory. */
#define STACK_SIZE (2 * MIB)
#define GUARD_SIZE (64 * KIB)

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define announce_switch __sanitizer_start_switch_fiber
#define confirm_switch __sanitizer_finish_switch_fiber
#define forget_frames __asan_unpoison_memory_region
#else
#define announce_switch(saved, bottom, size) ((void)(saved))
#define confirm_switch(saved, bottom, size) ((void)(saved))
#define forget_frames(bottom, size) ((void)0)
#endif

/* makecontext can pass only ints to the function that it starts. */
static _Thread_local struct stack *entering;

static void enter(void)
{
    struct stack *stack = entering;
    confirm_switch(NULL, &stack->resumer->bottom, &stack->resumer->size);
    stack->entry(stack->argument);
}

/* Mappings of ended fibers, for any thread's next. A new one costs a fault for each page used. */
static char *_Atomic spares[8];

static char *obtain_mapping(void)
{
    for (size_t i = 0; i < COUNT(spares); i++) {
        char *spare = atomic_exchange(&spares[i], NULL);
        if (spare)
            return spare;
    }
    char *mapping = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    mprotect(mapping, GUARD_SIZE, PROT_NONE);
    madvise(mapping, GUARD_SIZE + STACK_SIZE, MADV_NOHUGEPAGE);
    return mapping;
}

bool stack_init(struct stack *stack, void (*entry)(void *), void *argument, sbx_error *error)
{
    *stack = (struct stack){.entry = entry, .argument = argument, .size = STACK_SIZE};
    getcontext(&stack->context);
    stack->mapping = obtain_mapping();
    if (!stack->mapping)
        return fail_errno(error, "cannot make a stack for a task");

    stack->bottom = stack->mapping + GUARD_SIZE;
    stack->context.uc_stack =
        (stack_t){.ss_sp = stack->mapping + GUARD_SIZE, .ss_size = STACK_SIZE};
    makecontext(&stack->context, enter, 0);
    return true;
}

static void jump(struct stack *from, struct stack *to, void **saved)
{
    entering = to;
    to->resumer = from;
    announce_switch(saved, to->bottom, to->size);
    setcontext(&to->context);
}

/* Not swapcontext, which AddressSanitizer intercepts and warns about. */
void stack_switch(struct stack *from, struct stack *to)
{
    void *saved = NULL;
    volatile bool resumed = false;
    getcontext(&from->context);
    if (!resumed) {
        resumed = true;
        jump(from, to, &saved);
    }
    confirm_switch(saved, &from->resumer->bottom, &from->resumer->size);
}

void stack_leave(struct stack *from, struct stack *to)
{
    jump(from, to, NULL);
}

void stack_free(struct stack *stack)
{
    forget_frames(stack->bottom, stack->size);
    char *mapping = stack->mapping;
    for (size_t i = 0; mapping && i < COUNT(spares); i++)
        mapping = atomic_exchange(&spares[i], mapping);
    if (mapping)
        munmap(mapping, GUARD_SIZE + STACK_SIZE);
}
