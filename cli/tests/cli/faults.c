/* Preloaded into the binary to make the file system fail.
 * FAULT_FULL_FROM=N: the Nth write, sync or new folder, and each one after it, finds the disk full.
 * FAULT_SIGNAL=S FAULT_AT=N: the process gets signal S before its Nth change to the file system.
 * FAULT_NO_LOCKS=1: no file can be locked. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static void changing(void) {
    static int count;
    const char *signal = getenv("FAULT_SIGNAL"), *at = getenv("FAULT_AT");
    if (signal && at && __atomic_add_fetch(&count, 1, __ATOMIC_SEQ_CST) == atoi(at)) raise(atoi(signal));
}

static int is_full(void) {
    static int count;
    changing();
    const char *from = getenv("FAULT_FULL_FROM");
    if (!from || __atomic_add_fetch(&count, 1, __ATOMIC_SEQ_CST) < atoi(from)) return 0;
    errno = ENOSPC;
    return 1;
}

ssize_t write(int file, const void *bytes, size_t count) {
    struct stat status;
    if (fstat(file, &status) || !S_ISREG(status.st_mode) || !is_full()) return REAL(write)(file, bytes, count);
    REAL(write)(file, bytes, count / 2); /* A disk fills part of the way through a write. */
    errno = ENOSPC;
    return -1;
}

int fsync(int file) { return is_full() ? -1 : REAL(fsync)(file); }

int mkdir(const char *path, mode_t mode) { return is_full() ? -1 : REAL(mkdir)(path, mode); }

int rename(const char *from, const char *to) { return changing(), REAL(rename)(from, to); }

int unlink(const char *path) { return changing(), REAL(unlink)(path); }

int unlinkat(int folder, const char *path, int flags) { return changing(), REAL(unlinkat)(folder, path, flags); }

int flock(int file, int operation) {
    if (!getenv("FAULT_NO_LOCKS")) return REAL(flock)(file, operation);
    errno = ENOLCK;
    return -1;
}
