// Preloaded into QEMU. Before 8.2 it opens a memory file for writing even when it maps it privately, and that fails on
// the read-only mount which protects a snapshot that many VMs share. The mount is the protection; this only adapts.

#define _GNU_SOURCE
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_path(const char *path, int flags, mode_t mode) {
  if (strcmp(path, "/vm/snapshot-memory") == 0) flags = (flags & ~O_ACCMODE) | O_RDONLY;
  return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return open_path(path, flags, mode);
}

// What fortified builds call when they pass no mode.
int __open64_2(const char *path, int flags) { return open_path(path, flags, 0); }
