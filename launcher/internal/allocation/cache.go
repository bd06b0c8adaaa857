// Keeping the hardware in a file, so that only a machine's first launcher reads sysfs and asks NVML.

package allocation

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// cache is the path of the file. Its name holds the boot id and the format,
// so a reboot, another machine or another version of glaunch finds none.
type cache string

func cacheIn(dir, root string) cache {
	return cache(dir + "/hardware-" + formatVersion + "-" + readText(root+"proc/sys/kernel/random/boot_id"))
}

// get returns the cached hardware, brought up to date if need be. Of many launchers
// that start together one updates it, and the others wait for the lock and read its result.
func (c cache) get(isCurrent func(hardware) bool, update func(hardware) (hardware, error)) (hardware, error) {
	if known := c.read(); isCurrent(known) {
		return known, nil
	}
	lock, err := c.lock()
	if err != nil {
		return hardware{}, cacheError(err)
	}
	defer unlock(lock)
	known := c.read()
	if isCurrent(known) {
		return known, nil
	}
	if known, err = update(known); err != nil {
		return hardware{}, err
	}
	return known, cacheError(c.write(known))
}

// read takes a missing or damaged file for an empty one.
func (c cache) read() hardware {
	d := decoder{data: readFile(string(c), 4096)}
	if known := d.hardware(); d.finish() == nil {
		return known
	}
	return hardware{}
}

// write needs the lock. Readers do not, since the file appears whole.
func (c cache) write(known hardware) error {
	var e encoder
	e.hardware(known)
	if err := os.WriteFile(string(c)+".new", e.data, 0o600); err != nil {
		return err
	}
	return os.Rename(string(c)+".new", string(c))
}

func (c cache) lock() (*os.File, error) {
	file, err := os.OpenFile(string(c)+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(file.Fd()), unix.LOCK_EX)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func unlock(file *os.File) { _ = file.Close() }

func cacheError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot save this machine's description: %w; set GLAUNCH_STATE_DIR to a writable local folder", err)
}

// readFile returns what can be read of a file. It takes three system calls where os.ReadFile takes about ten.
func readFile(path string, likelySize int) []byte {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = unix.Close(fd) }()
	data := make([]byte, 0, likelySize)
	for {
		count, err := unix.Read(fd, data[len(data):cap(data)])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if data = data[:len(data)+max(count, 0)]; len(data) < cap(data) {
			return data
		}
		data = slices.Grow(data, 3*len(data))
	}
}
