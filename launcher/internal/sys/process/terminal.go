package process

import "golang.org/x/sys/unix"

// InForeground tells whether fd is this process's terminal, and sends it the signals of keys such as Ctrl-C.
func InForeground(fd int) bool { return foregroundGroup(fd) == unix.Getpgrp() }

// InBackground tells whether fd is this process's terminal, and touching it would stop the process.
func InBackground(fd int) bool {
	group := foregroundGroup(fd)
	return group >= 0 && group != unix.Getpgrp()
}

// foregroundGroup returns -1 if fd is not this process's terminal.
func foregroundGroup(fd int) int {
	group, err := unix.IoctlGetUint32(fd, unix.TIOCGPGRP)
	if err != nil {
		return -1
	}
	return int(group)
}
