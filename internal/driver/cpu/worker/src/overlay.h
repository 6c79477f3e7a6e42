// Memory that other processes share lives in files of its own, which are mapped over the arena.

// A parent_fd below zero stands for the arena's own file.
struct Overlay { int64_t address, size, offset, parent_fd; };

static void overlay(uint64_t id, const Overlay &o) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", int(getppid()), int(o.parent_fd));
    int fd = o.parent_fd < 0 ? ARENA_FD : open(path, O_RDWR | O_CLOEXEC);
    bool mapped = fd >= 0 && mmap((void *)o.address, o.size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_NORESERVE,
                                  fd, o.offset) != MAP_FAILED;
    const char *failure = mapped ? "" : strerror(errno);
    if (fd >= 0 && fd != ARENA_FD) close(fd);
    send(DONE, id, failure, strlen(failure));
}
