// Keeping the hardware in a file, so that only a machine's first launcher reads sysfs and asks NVML.

package allocation

import (
	"errors"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"glaunch/launcher/internal/sys/codec"
	"glaunch/launcher/internal/sys/lockfile"
)

// cache is the path of the file. Its name holds the boot id and the format,
// so a reboot, another machine or another version of glaunch finds none.
type cache string

func cacheIn(dir, root string) cache {
	format := strconv.FormatUint(codec.Fingerprint(hardware{}), 16)
	return cache(dir + "/hardware-" + format + "-" + readText(root+"proc/sys/kernel/random/boot_id"))
}

// get returns the cached hardware, brought up to date if need be. Of many launchers
// that start together one updates it, and the others wait for the lock and read its result.
func (c cache) get(isCurrent func(hardware) bool, update func(hardware) (hardware, error)) (hardware, error) {
	if known := c.read(); isCurrent(known) {
		return known, nil
	}
	lock, err := lockfile.Lock(string(c)+".lock", lockfile.Exclusive)
	if err != nil {
		return hardware{}, err
	}
	defer func() { _ = lock.Close() }()
	known := c.read()
	if isCurrent(known) {
		return known, nil
	}
	if known, err = update(known); err != nil {
		return hardware{}, err
	}
	return known, lockfile.Replace(string(c), codec.Encode(nil, &known))
}

// read takes a missing or damaged file for an empty one.
func (c cache) read() (known hardware) {
	if codec.Decode(readFile(string(c), 4096), &known) != nil {
		return hardware{}
	}
	return known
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
		data = data[:len(data)+max(count, 0)]
		if len(data) < cap(data) {
			return data
		}
		data = slices.Grow(data, 3*len(data))
	}
}
