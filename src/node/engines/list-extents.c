// Prints "offset length" for each run of data in a sparse file. Node has no lseek, so it cannot tell a hole from zeros.

#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
  if (argc != 2) errx(2, "usage: list-extents FILE");
  int fd = open(argv[1], O_RDONLY);
  if (fd < 0) err(1, "open %s", argv[1]);
  for (off_t start, end = 0; (start = lseek(fd, end, SEEK_DATA)) >= 0;) {
    if ((end = lseek(fd, start, SEEK_HOLE)) < 0) err(1, "seek in %s", argv[1]);
    printf("%jd %jd\n", (intmax_t)start, (intmax_t)(end - start));
  }
  if (errno != ENXIO) err(1, "seek in %s", argv[1]);
  return 0;
}
