// The first program under gVisor. It builds the machine that commands see, then becomes space-daemon.
//
// runsc has mounted the image as the root, the tools at /.space, and a file system of the disk's size at /.disk.

#include "../boot.h"
#include "../terminal.h"

#include <sys/syscall.h>
#include <sys/sysinfo.h>

#define DISK "/.disk"
#define ROOT DISK "/root"

// runsc's own overlay has no bound, and gives /tmp to memory. This one fills up as a disk does.
static void enter_root(void) {
  mkdir(DISK "/upper", 0755);
  mkdir(DISK "/work", 0755);
  mount_at(ROOT, "overlay", "overlay", MS_NOATIME, "lowerdir=/,upperdir=" DISK "/upper,workdir=" DISK "/work");
  rmdir(ROOT DISK);
  mount_at(ROOT TOOLS, TOOLS, NULL, MS_BIND, NULL);
  mount_at(ROOT "/dev", "/dev", NULL, MS_BIND, NULL);
  mount_at(ROOT "/dev/pts", "/dev/pts", NULL, MS_BIND, NULL);
  if (chdir(ROOT) || syscall(SYS_pivot_root, ".", ".") || umount2(".", MNT_DETACH) || chdir("/"))
    err(1, "enter the root");
}

static void mount_system(void) {
  // gVisor would cache the folders of a thousand ended processes, each of which adds 80 KiB to every checkpoint.
  mount_at("/proc", "proc", "proc", INERT, "dentry_cache_limit=0");
  mount_at("/sys", "sysfs", "sysfs", INERT, NULL);
  mount_at("/sys/fs/cgroup", "tmpfs", "tmpfs", INERT, "mode=755,size=1m");
  mount_at("/sys/fs/cgroup/pids", "cgroup", "cgroup", INERT, "pids");
  mount_at("/sys/fs/cgroup/job", "cgroup", "cgroup", INERT, "job");
  struct sysinfo memory;
  sysinfo(&memory);
  char options[64];
  snprintf(options, sizeof options, "mode=1777,size=%lu", memory.totalram * memory.mem_unit / 2);
  mount_at("/dev/shm", "tmpfs", "tmpfs", MS_NOSUID | MS_NODEV, options);
}

// A /dev/tty that works says ENXIO to a process with no terminal.
static void mend_terminal(void) {
  if (open("/dev/tty", O_RDWR | O_CLOEXEC) < 0 && errno == EIO) link_at("/dev/tty", TERMINAL_LINK);
}

int main(void) {
  umask(022);
  enter_root();
  mount_system();
  mend_terminal();
  complete_image();
  set_limits();
  become_daemon("gvisor", TOOLS "/lib/epoll-preload.so");
}
