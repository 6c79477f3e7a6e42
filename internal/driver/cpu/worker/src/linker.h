// The parent loads code into the arena, and asks here for what that code imports.

// Thread-local names resolve to their distance from the thread pointer. For any other name, the worker's
// __gocuda_NAME stands in for the C library's NAME. The result is 0 for a name that nothing defines.
static uintptr_t lookup(const char *name) {
    const struct { const char *name; intptr_t offset; } thread_locals[] = {
        {"threadIdx", (char *)&builtins.thread - thread_pointer()},
        {"blockIdx", (char *)&builtins.block - thread_pointer()},
        {"blockDim", (char *)&builtins.block_dim - thread_pointer()},
        {"gridDim", (char *)&builtins.grid_dim - thread_pointer()},
        {"static shared", shared_from_thread_pointer + intptr_t(STATIC_START)},
        {"dynamic shared", shared_from_thread_pointer + intptr_t(DYNAMIC_START)},
    };
    for (const auto &known : thread_locals)
        if (!strcmp(name, known.name)) return known.offset;

    char own[128];
    snprintf(own, sizeof own, "__gocuda_%s", name);
    void *address = dlsym(RTLD_DEFAULT, own);
    return uintptr_t(address ? address : dlsym(RTLD_DEFAULT, name));
}

// Each name ends with a zero byte.
static void resolve(uint64_t id, const char *names, size_t size) {
    uintptr_t *values = (uintptr_t *)allocate(size * sizeof(uintptr_t));
    size_t count = 0;
    for (const char *name = names; name < names + size; name += strlen(name) + 1) values[count++] = lookup(name);
    send(DONE, id, values, count * sizeof *values);
    free(values);
}

// The reply is empty, or the text of an error.
static void protect(uint64_t id, const Protection *ranges, size_t count) {
    for (const Protection *range = ranges; range < ranges + count; range++) {
        char *start = (char *)range->address;
        if (mprotect(start, range->size, range->flags)) return send(DONE, id, strerror(errno), strlen(strerror(errno)));
        if (range->flags & PROT_EXEC) __builtin___clear_cache(start, start + range->size);
    }
    send(DONE, id, nullptr, 0);
}
