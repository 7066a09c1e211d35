/* Finding and running the C compiler. No shell is involved. */
#include "cpu/toolchain.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "codegen/unit.h"

static const char *const COMMON_FLAGS[] = {
    "-std=gnu11", "-O2", "-fPIC", "-nostdinc",
    /* Results are IEEE's. Only errno and the exception flags are given up. */
    "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math",
    /* Kernels are vectorised and unrolled already, and looking for more takes time. */
    "-fno-tree-vectorize",
    /* Some distributions turn these on. */
    "-fno-stack-protector", "-fno-asynchronous-unwind-tables",
    /* The spill counter reads the comments, and follows only direct jumps. */
    "-fverbose-asm", "-fno-jump-tables",
    /* A misspelt word is an error. Wide vectors never cross a call, so their ABI does not matter. */
    "-Werror=implicit-function-declaration", "-Wno-psabi", NULL};

static const char *const GCC_FLAGS[] = {
    "-fno-tree-loop-distribute-patterns", /* a call to memset would spill every vector register */
    "-fno-reorder-blocks-and-partition",  /* keeps each function's assembly in one piece */
#ifdef __x86_64__
    "-mno-stv", /* or index arithmetic takes vector registers */
#endif
    "-fmax-errors=3",
    "-ftrack-macro-expansion=0",
    NULL};

static const char *const CLANG_FLAGS[] = {"-fno-slp-vectorize", "-ferror-limit=3", NULL};

/* Kernels have no constructors, and need at most the math library and memcpy. */
static const char *const LINK_FLAGS[] = {"-shared", "-nostdlib", "-Wl,-z,noexecstack", "-lm", NULL};

static void add_words(Arena *arena, Words *words, const char *const *more)
{
    for (; *more; more++)
        LIST_PUSH(arena, *words, *more);
}

/* ---- The workspace ---- */

static void write_text(Arena *arena, const char *path, const char *text)
{
    file_publish(arena, path, &(Bytes){text, strlen(text)}, 1);
}

const char *toolchain_create_workspace(Arena *arena)
{
    const char *workspace = folder_create_temporary(arena);
    mkdir(arena_printf(arena, "%s/cpu", workspace), 0700);
    int count;
    const KernelFile *files = kernel_files(&count);
    for (int i = 0; i < count; i++)
        if (strncmp(files[i].path, "cuda/", strlen("cuda/")) != 0)
            write_text(arena, arena_printf(arena, "%s/%s", workspace, files[i].path), files[i].text);
    return workspace;
}

/* ---- Processes ---- */

/* Returns 0, or the errno of what went wrong. */
static int spawn(pid_t *child, const char *const *command, const char *log)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    /* The compiler waits for children of its own, even if the host program ignores SIGCHLD. */
    sigset_t restored;
    sigemptyset(&restored);
    sigaddset(&restored, SIGCHLD);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    int cause = posix_spawn(child, command[0], &actions, &attributes, (char *const *)command, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

/* Returns whether the command succeeded in making the file `product`. What it printed is in `log`. */
static bool run(Arena *arena, Words command, const char *log, const char *product)
{
    LIST_PUSH(arena, command, NULL);
    pid_t child;
    int cause = spawn(&child, command.items, log);
    if (cause)
        fail("cannot run the C compiler %s: %s", command.items[0], strerror(cause));
    int status = 0; /* it stays so if the host program reaps the child, and then the product decides */
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (WIFSIGNALED(status))
        fail("the C compiler %s was stopped: %s", command.items[0], strsignal(WTERMSIG(status)));
    return status == 0 && access(product, R_OK) == 0;
}

/* ---- Finding the compiler ---- */

static bool is_program(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && access(path, X_OK) == 0;
}

static const char *find_program(Arena *arena, struct stat *status)
{
    const char *chosen = getenv("HONE_CC"), *name = chosen && *chosen ? chosen : "cc";
    if (strchr(name, '/') && is_program(name, status))
        return arena_printf(arena, "%s", name);
    const char *search = getenv("PATH");
    char *folders = strchr(name, '/') ? NULL : arena_printf(arena, "%s", search ? search : "/usr/bin:/bin");
    for (const char *folder; (folder = strsep(&folders, ":"));) {
        const char *path = arena_printf(arena, "%s/%s", *folder ? folder : ".", name);
        if (is_program(path, status))
            return path;
    }
    if (name != chosen && is_program(HONE_BUILD_CC, status))
        return HONE_BUILD_CC;
    fail("cannot find the C compiler '%s', which CPU kernels need: install gcc or clang, or set HONE_CC to "
         "one",
         name);
}

/* All that --version prints. The cache remembers it until the program's file changes. */
static const char *read_banner(Arena *arena, const Cache *cache, const char *program,
                               const struct stat *status)
{
    const char *key =
        arena_printf(arena, "banner %s %ju %jd %jd.%ld", program, (uintmax_t)status->st_ino,
                     (intmax_t)status->st_size, (intmax_t)status->st_mtime, status->st_mtim.tv_nsec);
    const char *banner = cache_get(cache, arena, key).data;
    if (banner)
        return banner;
    Arena *scratch = arena_create(arena);
    const char *log = arena_printf(scratch, "%s/version", folder_create_temporary(scratch));
    Words command = {0};
    add_words(scratch, &command, (const char *const[]){program, "--version", NULL});
    if (!run(scratch, command, log, log))
        fail("%s does not work as a C compiler: it fails when asked for its --version", program);
    banner = file_read_text(arena, log);
    cache_put(cache, scratch, key, &(Bytes){banner, strlen(banner)}, 1);
    arena_destroy(scratch);
    return banner;
}

Toolchain toolchain_find(Arena *arena, const Cache *cache, const Architecture *architecture, bool bf16_dot)
{
    struct stat status;
    Toolchain toolchain = {.program = find_program(arena, &status)};
    const char *banner = read_banner(arena, cache, toolchain.program, &status);
    toolchain.version = arena_printf(arena, "%.*s", (int)strcspn(banner, "\n"), banner);
    add_words(arena, &toolchain.flags, COMMON_FLAGS);
    add_words(arena, &toolchain.flags, strstr(banner, "clang") ? CLANG_FLAGS : GCC_FLAGS);
    add_words(arena, &toolchain.flags, architecture->flags);
    if (bf16_dot)
        LIST_PUSH(arena, toolchain.flags, "-mavx512bf16");

    struct utsname system; /* a home folder may be shared by machines of different kinds */
    uname(&system);
    Text identity = {arena};
    text_add(&identity, "%s %s %s %s", banner, system.machine, architecture->name, kernel_files_digest());
    LIST_EACH (flag, toolchain.flags)
        text_add(&identity, " %s", *flag);
    for (const char *const *flag = LINK_FLAGS; *flag; flag++)
        text_add(&identity, " %s", *flag);
    toolchain.identity = text_digest(arena, identity.data, identity.length);
    return toolchain;
}

/* ---- Compiling ---- */

Compiled toolchain_compile(const Toolchain *toolchain, Arena *arena, const char *workspace, int number,
                           const char *source)
{
    const char *stem = arena_printf(arena, "%s/unit%d", workspace, number);
    const char *code = arena_printf(arena, "%s.c", stem), *assembly = arena_printf(arena, "%s.s", stem);
    const char *image = arena_printf(arena, "%s.so", stem), *log = arena_printf(arena, "%s.log", stem);
    write_text(arena, code, source);

    Words compile = {0}, link = {0};
    add_words(arena, &compile,
              (const char *const[]){toolchain->program, "-S", code, "-o", assembly, "-I", workspace, NULL});
    LIST_EACH (flag, toolchain->flags)
        LIST_PUSH(arena, compile, *flag);
    add_words(arena, &link, (const char *const[]){toolchain->program, assembly, "-o", image, NULL});
    add_words(arena, &link, LINK_FLAGS);

    Compiled compiled = {0};
    if (run(arena, compile, log, assembly) && run(arena, link, log, image)) {
        compiled.assembly = file_read_text(arena, assembly);
        compiled.image = file_map(arena, image);
    } else {
        const char *complaint = file_read_text(arena, log);
        compiled.failure = *complaint ? complaint : "the compiler made nothing, and did not say why";
    }
    unlink(assembly); /* a long search would otherwise pile up gigabytes of it */
    unlink(image);
    return compiled;
}
