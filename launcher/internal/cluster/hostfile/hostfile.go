// Package hostfile reads a list of hosts, as people and other schedulers write it:
//
//	n1 n[2-4]                 names alone; PBS and LSF repeat a name for each slot
//	n1 4 n2 4                 with slot counts, as in LSF's LSB_MCPU_HOSTS
//	n1 4 all.q@n1 UNDEFINED   Grid Engine
//	n1 slots=4                Open MPI
//	n1:4                      MPICH and Intel MPI
package hostfile

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"glaunch/engine/hostlist"
	"glaunch/engine/idset"
	"glaunch/launcher/internal/sys/text"
)

const (
	maxFileMiB = 16   // a line for each core of a large job
	maxHosts   = 4096 // each costs an ssh process on this host
	maxNames   = 1 << 20
)

// Host is a name that is safe to give to ssh.
type Host struct {
	Name  string
	Slots int // 0 if the file gives no count
}

// Read returns each host once, in the order of the file, with its slot counts added up.
func Read(input io.Reader) ([]Host, error) {
	r := reader{position: map[string]int{}}
	if err := text.EachLine(input, maxFileMiB, r.readLine); err != nil {
		return nil, err
	}
	if len(r.hosts) == 0 {
		return nil, errors.New("it names no host; write one on each line")
	}
	return r.hosts, nil
}

type reader struct {
	hosts    []Host
	position map[string]int // by the name in lower case
	names    int            // with repeats
}

func (r *reader) readLine(line string) error {
	line, _, _ = strings.Cut(line, "#")
	words := splitWords(line)
	if isGridEngine(words) {
		words = words[:2]
	}
	words = slices.DeleteFunc(words, func(word string) bool { // Open MPI's limit for oversubscribing
		return strings.HasPrefix(word, "max_slots=") || strings.HasPrefix(word, "max-slots=")
	})
	for len(words) > 0 {
		list, count, counted := strings.Cut(words[0], ":")
		words = words[1:]
		if !counted && len(words) > 0 && isCount(words[0]) {
			count, counted, words = strings.TrimPrefix(words[0], "slots="), true, words[1:]
		}
		slots, err := strconv.Atoi(count)
		if counted && (err != nil || slots < 1 || slots > idset.MaxID) {
			return fmt.Errorf("%.40q after %.40q is not a slot count from 1 to %d", count, list, idset.MaxID)
		}
		if err := r.add(list, slots); err != nil {
			return err
		}
	}
	return nil
}

// splitWords keeps the spaces inside a host list's brackets.
func splitWords(line string) (words []string) {
	start, inBrackets := 0, false
	for at, char := range line {
		inBrackets = char == '[' || inBrackets && char != ']'
		if !inBrackets && unicode.IsSpace(char) {
			words, start = append(words, line[start:at]), at+utf8.RuneLen(char)
		}
	}
	return slices.DeleteFunc(append(words, line[start:]), func(word string) bool { return word == "" })
}

func isCount(word string) bool { return strings.HasPrefix(word, "slots=") || isDigits(word) }

func isDigits(word string) bool { return strings.Trim(word, "0123456789") == "" }

// isGridEngine knows a line by its third and fourth words: the queue, and the cores that the job is bound to.
func isGridEngine(words []string) bool {
	return len(words) > 2 && isDigits(words[1]) && (strings.Contains(words[2], "@") && len(words) <= 4 ||
		len(words) == 4 && (words[3] == "UNDEFINED" || words[3] == "<NULL>"))
}

func (r *reader) add(list string, slots int) error {
	names, err := hostlist.Expand(list)
	r.names += len(names)
	switch {
	case err != nil:
		return err
	case len(names) == 0 && slots > 0:
		return fmt.Errorf("the slot count %d follows no host", slots)
	case r.names > maxNames:
		return fmt.Errorf("the file has more than the limit of %d names", maxNames)
	}
	for _, name := range names {
		if !isHostName(name) {
			return fmt.Errorf("%.40q is not a host name; write a name, or a name and its slot count, such as n1 4", name)
		}
		if len(r.hosts) > 0 && (r.hosts[0].Slots > 0) != (slots > 0) { // which also finds a heading
			return fmt.Errorf("only one of %.40q and %.40q has a slot count; give every host one or none, and begin other text with #", r.hosts[0].Name, name)
		}
		key := strings.ToLower(name)
		if _, known := r.position[key]; !known {
			r.position[key], r.hosts = len(r.hosts), append(r.hosts, Host{Name: name})
		}
		r.hosts[r.position[key]].Slots += slots
		if len(r.hosts) > maxHosts {
			return fmt.Errorf("it names more than %d hosts, the most that glaunch starts over ssh", maxHosts)
		}
	}
	return nil
}

// isHostName refuses what ssh would take for an option, and numbers such as 2 or 0x10, which it would take for addresses.
func isHostName(name string) bool {
	const nameChars = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	labels := strings.Split(strings.TrimSuffix(name, "."), ".")
	for _, label := range labels {
		if label == "" || label[0] == '-' || strings.Trim(label, nameChars) != "" {
			return false
		}
	}
	last := strings.ToLower(labels[len(labels)-1])
	if digits, isHex := strings.CutPrefix(last, "0x"); isDigits(last) || isHex && strings.Trim(digits, "0123456789abcdef") == "" {
		_, err := netip.ParseAddr(name)
		return err == nil
	}
	return true
}
