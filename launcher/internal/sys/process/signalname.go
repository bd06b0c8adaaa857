package process

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ParseSignal reads a signal's number, or its name in either case, with or without SIG.
func ParseSignal(text string) (syscall.Signal, error) {
	const highest = 64
	name := strings.ToUpper(strings.TrimSpace(text))
	if number, err := strconv.Atoi(name); err == nil && number >= 1 && number <= highest {
		return syscall.Signal(number), nil
	}
	if signal := unix.SignalNum("SIG" + strings.TrimPrefix(name, "SIG")); signal != 0 {
		return signal, nil
	}
	return 0, fmt.Errorf("%.40q is not a signal; give a name such as USR1, or a number from 1 to %d", text, highest)
}
