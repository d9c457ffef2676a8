package store

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// fileBirth tells a file from its copies: by when it was made or, where the file system does not say, by its inode.
func fileBirth(path string) (string, error) {
	var stat unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME|unix.STATX_INO, &stat); err != nil {
		return "", err
	}
	if stat.Mask&unix.STATX_BTIME == 0 {
		return fmt.Sprint(stat.Ino), nil
	}
	return fmt.Sprint(stat.Btime.Sec, stat.Btime.Nsec), nil
}
