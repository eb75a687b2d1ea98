/* Preloaded into a process, this prints the path of each file and folder that it has synced. */
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int fsync(int descriptor) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    long outcome = syscall(SYS_fsync, descriptor);
    if (outcome == 0 && readlink(link, path, sizeof path - 1) > 0) {
        dprintf(STDERR_FILENO, "synced %s\n", path);
    }
    return (int)outcome;
}

int fdatasync(int descriptor) { return fsync(descriptor); }
