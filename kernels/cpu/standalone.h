/* The main function of a kernel that times itself, on one thread. The LAUNCH_ macros describe the launch.
 * It follows the kernel's own macros, so it includes no header that they could spoil. */
int printf(const char *format, ...);
void *aligned_alloc(__SIZE_TYPE__ alignment, __SIZE_TYPE__ bytes);
long clock(void); /* in microseconds, by POSIX */

static void *zeroed_memory(i64 bytes)
{
    __SIZE_TYPE__ rounded = ((__SIZE_TYPE__)bytes / 256 + 1) * 256;
    void *memory = aligned_alloc(256, rounded);
    return memory ? __builtin_memset(memory, 0, rounded) : memory;
}

int main(void)
{
    i64 arguments[] = {LAUNCH_ARGUMENTS};
    void *scratch = zeroed_memory(LAUNCH_SCRATCH);
    int allocated = scratch != 0;
    for (int i = 0; i < LAUNCH_POINTERS; i++)
        allocated &= (arguments[i] = (i64)zeroed_memory(arguments[i])) != 0;
    if (!allocated) {
        printf("out of memory\n");
        return 1;
    }
    /* Through a volatile pointer, so that no call is inlined or left out. */
    void (*volatile function)(const void *, idx, idx, void *) = (void *)LAUNCH_FUNCTION;
    for (long calls = 1;; calls *= 2) {
        long start = clock();
        for (long i = 0; i < calls; i++)
            function(arguments, 0, LAUNCH_TASKS, scratch);
        long took = clock() - start;
        if (took >= 100000) {
            printf("%s: %.3f us on one thread\n", LAUNCH_NAME, (double)took / (double)calls);
            return 0;
        }
    }
}
