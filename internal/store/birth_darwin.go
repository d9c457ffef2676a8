package store

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// fileBirth tells a file from its copies. A copy may be given the original's times here, but never its inode.
func fileBirth(path string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return "", err
	}
	return fmt.Sprint(stat.Ino, stat.Btim.Sec, stat.Btim.Nsec), nil
}
